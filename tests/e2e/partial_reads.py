"""Kernels that read some elements of an aligned group, which the compiler loads as vectors with
gaps, while another thread writes the others. Each kernel's memory ends with the last element that
it names. With an argument, an element that is read is written too.
"""

import random
from typing import NamedTuple

from guarded_reads import racing_kernels
from harness import compile_text

KERNELS = 48
SIZES = {"char": 1, "unsigned char": 1, "short": 2, "int": 4, "float": 4, "double": 8, "long": 8}


class Part(NamedTuple):
    kernel: str
    launch: str
    element_size: int


def random_part(number, chance):
    kind, size = chance.choice(list(SIZES.items()))
    count = chance.choice([count for count in (4, 8, 16) if count * size <= 32])
    read = sorted(chance.sample(range(count), chance.randrange(1, count)))
    length = read[-1] + 1
    reads = "".join(f"sum = sum * 31 ^ (int)group[{at}];\n" for at in read)
    writes = "".join(f"group[{at}] = {at};\n" for at in range(length) if at not in read)
    place = chance.choice(["shared", "__builtin_assume_aligned(global, 16)"])
    kernel = f"""\
__global__ void kernel{number}(void *global, int *out, bool races)
{{
{kind} *group = ({kind} *){place};
if (threadIdx.x < {length}) group[threadIdx.x] = 99;
__syncthreads();
int sum = 0;
if (threadIdx.x == 32) {{
{reads}*out = sum;
}}
if (threadIdx.x == 0) {{
{writes}if (races) group[{chance.choice(read)}] = 0;
}}
}}
"""
    return Part(kernel, f"run(kernel{number}, {length * size});\n", size)


def program_of(parts):
    kernels = "".join(part.kernel for part in parts)
    launches = "".join(part.launch for part in parts)
    return f"""\
extern __shared__ __align__(16) char shared[];
{kernels}
int main(int count, char **)
{{
auto run = [&](auto kernel, size_t size) {{
int *global, *out;
cudaMalloc(&global, size);
cudaMalloc(&out, sizeof *out);
kernel<<<1, 64, size>>>(global, out, count > 1);
}};
{launches}return cudaDeviceSynchronize();
}}
"""


def assert_only_used_bytes_count(warpsan, seed, least_size=1):
    """Races have to be found where elements have at least that size."""
    chance = random.Random(seed)
    parts = [random_part(number, chance) for number in range(KERNELS)]
    program = compile_text("partial.cu", program_of(parts))
    warpsan(program).assert_clean()
    wanted = {number for number, part in enumerate(parts) if part.element_size >= least_size}
    assert racing_kernels(warpsan(program, "races")) >= wanted
