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


def overrun():
    x = torch.ones(1000, device="cuda")
    out = torch.empty(990, device="cuda")  # <- overrun allocated
    add[(4,)](out, x, x, 1000, BLOCK=256)  # <- overrun launched
    torch.cuda.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
