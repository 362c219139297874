"""Triton kernels on PyTorch's tensors. The arguments name the functions to run."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def add(out, x, y, count, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    total = tl.load(x + offsets, inside) + tl.load(y + offsets, inside)
    tl.store(out + offsets, total, inside)  # <- overrun


def correct():
    x, y = torch.randn(1000, device="cuda"), torch.arange(1000.0).cuda()
    out = torch.empty_like(x)
    add[(4,)](out, x, y, 1000, BLOCK=256)
    assert torch.allclose(out, x + y)
    assert torch.equal(out.cpu(), x.cpu() + y.cpu())

    table = torch.empty(4, 6, device="cuda", dtype=torch.float16)
    table[:, 1] = 2
    assert table[:, 1].float().sum().item() == 8
    weights = torch.ones(3, 3, device="cuda", requires_grad=True)
    (weights @ weights).sum().backward()
    assert weights.grad.tolist() == [[6.0] * 3] * 3


def partly_written():
    """The unwritten elements are moved about, and never used."""
    table, rows = torch.empty(4, 4, device="cuda"), torch.tensor([0, 1], device="cuda")
    table[:2] = 1
    first_rows = torch.arange(4, device="cuda")[:, None] < 2
    for moved in (
        table.clone()[:2],
        table.T.contiguous()[:, :2],
        table.copy_(table)[rows],
        table.index_select(0, rows),
        torch.cat([table, table])[4:6],
        table.flip(0)[2:],
        torch.where(first_rows, table, 0),
        table.masked_fill(~first_rows, 0),
        torch.addmm(table, torch.ones(4, 1).cuda(), torch.ones(1, 4).cuda(), beta=0)[2:],
    ):
        assert moved.sum().item() == 8
    table[rows + 2] = 2
    assert table.sum().item() == 24


def unwritten():
    table = torch.empty(4, 4, device="cuda")
    table.clone().sum()  # <- unwritten
    table.index_add_(0, torch.tensor([0]).cuda(), torch.ones(1, 4).cuda())  # <- unwritten


def overrun():
    x = torch.ones(1000, device="cuda")
    out = torch.empty(990, device="cuda")  # <- overrun allocated
    add[(4,)](out, x, x, 1000, BLOCK=256)  # <- overrun launched
    torch.cuda.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
