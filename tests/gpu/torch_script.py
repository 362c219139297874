"""PyTorch's kernels, a cuBLAS product, and two Triton kernels. With `overrun`, one has a bug."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, count, width: tl.constexpr):
    at = tl.program_id(0) * width + tl.arange(0, width)
    total = tl.load(x + at, mask=at < 1000) + tl.load(y + at, mask=at < 1000)
    tl.store(out + at, total, mask=at < count)  # <- here


@triton.jit
def multiply(a, b, c, side: tl.constexpr, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, side, tile):
        inner = start + tl.arange(0, tile)
        left = tl.load(a + rows[:, None] * side + inner[None, :])
        total += tl.dot(left, tl.load(b + inner[:, None] * side + columns[None, :]))
    tl.store(c + rows[:, None] * side + columns[None, :], total)


x = torch.arange(1000, dtype=torch.float32, device="cuda")
out = torch.empty_like(x)
add[(4,)](x, 2 * x, out, 1008 if "overrun" in sys.argv else 1000, width=256)
assert torch.equal(out.cpu(), 3 * x.cpu())

a, b = (torch.randint(-3, 4, (256, 256), device="cuda").half() for _ in range(2))
c = torch.empty((256, 256), device="cuda")
multiply[(4, 4)](a, b, c, side=256, tile=64)
expected = a.cpu().float() @ b.cpu().float()
assert torch.equal(c.cpu(), expected)
assert torch.equal((a.float() @ b.float()).cpu(), expected)
print("right")
