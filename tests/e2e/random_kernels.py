"""random_kernels.py SEED [KERNELS]: writes a correct CUDA program whose output depends on nothing
but the seed. Its warps part and meet again in many ways, around accesses of every width.

It has no race, since a thread touches only its own element of an array, except between two
barriers of a group, where it reads those of the group and writes none.
"""

import random
import sys

KERNELS = 4
BLOCK = 1024  # as a group's width; the others are a warp, tiles, and one thread
TILES = (32, 16, 8, 4)
SHARED = {
    "bytes": "uint8_t",
    "halves": "uint16_t",
    "words": "uint32_t",
    "longs": "uint64_t",
}
ARRAYS = [*SHARED, "dynamic", "device", "managed"]
ALL_LANES = "0xffffffff"
CLUSTER_BARRIER = "cg::this_cluster().sync();"
MBARRIER = "arrive_and_wait(&barrier);"
MBARRIER_SETUP = """__shared__ uint64_t barrier;
if (t == 0) asm volatile("mbarrier.init.b64 [%0], %1;" :: "l"(&barrier), "r"(block.size()));"""
NAMED_BARRIER = 'asm volatile("barrier.sync 1, %0;" :: "r"(block.size()) : "memory");'
RARE_BARRIERS = (CLUSTER_BARRIER, MBARRIER, NAMED_BARRIER)

PRELUDE = """\
#include <cooperative_groups.h>
#include <cstdint>
#include <cstdio>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

enum { BLOCKS = 3, MOST_THREADS = 256, ELEMENTS = BLOCKS * MOST_THREADS };

__constant__ uint32_t primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ uint32_t total, locked_total, lock;

template <typename Type> __device__ __noinline__ uint32_t swap_in(Type *place, uint32_t value)
{
    uint32_t old = *place;
    *place = value;
    return old;
}

template <typename Group> __device__ __noinline__ void sync_in_call(Group group)
{
    group.sync();
}

__device__ __noinline__ uint32_t descend(uint32_t *place, uint32_t depth)
{
    return depth ? (*place += depth) ^ descend(place, depth - 1) * 3 : 1;
}

__device__ uint32_t (*const pointers[2])(uint32_t *, uint32_t) = {swap_in<uint32_t>, descend};

__device__ uint32_t through_heap(uint32_t value)
{
    volatile uint32_t *pair = (uint32_t *)malloc(2 * sizeof value);
    pair[value & 1] = value;
    value = pair[value & 1];
    free((void *)pair);
    return value;
}

__device__ void add_under_lock(uint32_t value)
{
    while (atomicCAS(&lock, 0, 1))
        ;
    __threadfence();
    *(volatile uint32_t *)&locked_total += value;
    __threadfence();
    atomicExch(&lock, 0);
}

// Whichever lanes happen to be together, the total is the same.
__device__ void count_lanes()
{
    auto lanes = cg::coalesced_threads();
    uint32_t count = __popc(lanes.ballot(true));
    if (lanes.thread_rank() == 0)
        atomicAdd(&total, count);
}

__device__ void copy_async(uint32_t *to, const uint32_t *from)
{
    __pipeline_memcpy_async(to, from, sizeof *to);
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

__device__ uint32_t multiply_matrices(uint32_t left, uint32_t right)
{
    uint32_t one = 0, other = 0;
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(one), "+r"(other)
                 : "r"(left), "r"(right));
    return one * 7 + other;
}

__device__ void arrive_and_wait(uint64_t *barrier)
{
    asm volatile("{ .reg .b64 phase; .reg .pred done; mbarrier.arrive.b64 phase, [%0];"
                 "again: mbarrier.try_wait.b64 done, [%0], phase; @!done bra again; }"
                 :: "l"(barrier) : "memory");
}

// The padding, and `spare` in even threads, is never written.
struct Padded {
    uint8_t tag;
    uint32_t spare;
    uint16_t half;
    uint64_t wide;
};

__device__ uint32_t load_matrix(const uint4 *row)
{
    uint32_t part, address = __cvta_generic_to_shared(row);
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
                 : "=r"(part) : "r"(address) : "memory");
    return part;
}

typedef void Kernel(uint32_t *, uint16_t *, uint32_t);

static void run(int number, Kernel *kernel, int threads, int rows)
{
    uint32_t *device, copy[ELEMENTS], sum, locked;
    uint16_t *managed;
    cudaMalloc(&device, sizeof copy);
    cudaMallocManaged(&managed, ELEMENTS * sizeof *managed);
    for (uint32_t at = 0; at < ELEMENTS; at++)
        managed[at] = copy[at] = at * 2654435761u >> 7;
    cudaMemcpy(device, copy, sizeof copy, cudaMemcpyHostToDevice);
    kernel<<<BLOCKS, dim3(threads / rows, rows), threads * sizeof(uint32_t)>>>(device, managed, 2);
    cudaError_t error = cudaMemcpy(copy, device, sizeof copy, cudaMemcpyDeviceToHost);
    cudaMemcpyFromSymbol(&sum, total, sizeof sum);
    cudaMemcpyFromSymbol(&locked, locked_total, sizeof locked);
    sum ^= locked;
    for (uint32_t at = 0; at < ELEMENTS && error == cudaSuccess; at++)
        sum = sum * 31 + copy[at] + managed[at];
    printf("%d %s %08x\\n", number, cudaGetErrorName(error), sum);
    fflush(stdout);
    if (error != cudaSuccess)
        exit(1);
    cudaFree(device);
    cudaFree(managed);
}
"""


def name_of(width):
    return "block" if width == BLOCK else f"tile{width}"


class Writer:
    """Each statement is written for a group of `width` threads that all come to it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.number = self.random.randrange
        self.rare_barriers = []  # a kernel that has one is not searched for races on a GPU

    def is_cluster(self):
        return CLUSTER_BARRIER in self.rare_barriers

    def variable(self):
        return self.pick("abc")

    def value(self):
        one, other = self.variable(), self.variable()
        return self.pick(
            [
                one,
                f"({one} * {self.number(1 << 20) | 1}u + {other})",
                f"({one} ^ {other} >> {self.number(1, 16)})",
                f"({one} + t)",
                f"__umulhi({one}, {other} | 1u << 31)",
                f"(uint32_t)(({one} & 255) * 0.5f + ({other} & 63))",
                f"({one} + primes[{other} % 8])",
            ]
        )

    def same_in(self, width):
        """A number that the threads of each group of that width agree on."""
        if width == BLOCK:
            return f"(two + {self.pick(['1', '3'] if self.is_cluster() else ['1', 'blockIdx.x'])})"
        if width > 1 and self.number(2):
            return f"{name_of(width)}.shfl({self.variable()}, {self.number(width)})"
        return self.pick([f"(t / {width} + blockIdx.x)"] + [self.value()] * (width == 1))

    def narrower(self, width):
        return self.pick([width, 1, self.pick([w for w in (*TILES, 1) if w <= width])])

    def group(self, width):
        return self.pick([width, self.pick([w for w in TILES if w <= width])])

    def barrier(self, width):
        forms = [f"{name_of(width)}.sync();"] * 3 + [f"sync_in_call({name_of(width)});"]
        if width == BLOCK:
            forms += ["__syncthreads();", f"a += __syncthreads_count({self.variable()} & 1);"]
            forms += self.rare_barriers
        if width == 32:
            forms += ["__syncwarp();"]
        return self.pick(forms)

    def access(self, _width, _depth):
        own, target = f"{self.pick(ARRAYS)}[t]", self.variable()
        return self.pick(
            [
                f"{own} = {self.value()};",
                f"{own} += {self.value()};",
                f"{target} += {own};",
                f"{target} ^= swap_in(&{own}, {self.value()});",
                f"quads[t] = make_uint4(a, b, c, {self.value()});",
                f"{{ uint4 quad = quads[t]; {target} += quad.x ^ quad.y ^ quad.z ^ quad.w; }}",
                f"local[{self.variable()} % 8] += {self.value()};",
                f"atomicAdd(&{self.pick(['total', 'count'])}, {self.value()});",
                f"{target} = {self.value()} + 1;",
            ]
        )

    def oddity(self, _width, _depth):
        target, word = self.variable(), f"&{self.pick(['words', 'dynamic', 'device'])}[t]"
        return self.pick(
            [
                f"{target} += pointers[{self.variable()} & 1]({word}, {self.variable()} % 3);",
                f"if (t % 16 == 5) {target} = through_heap({self.value()});",
                f"if (t % 32 < 2) add_under_lock({self.value()});",
                "count_lanes();",
                "copy_async(&words[t], &device[t]);",
                f"{target} += (({self.value()} * (__int128)a << 40) + longs[t]) >> 50;",
                f"switch ({self.value()} % 6) {{\n"
                + "".join(f"case {n}: {self.access(1, 0)} break;\n" for n in range(5))
                + "}",
            ]
        )

    def partial_access(self, _width, _depth):
        """Compilers like to make such a load in all threads, and then select."""
        target, array = self.variable(), self.pick(ARRAYS)
        lone = self.number(32)
        return self.pick(
            [
                f"if (t == {lone}) {target} += {array}[{lone}];",
                f"{target} = t == {lone} ? {array}[{lone}] * {self.variable()} : {target};",
                f"if (t % 2) {target} ^= padded[t].spare;",
                f"{target} += t % 2 && padded[t].spare > {self.variable()};",
                "{ Padded copy = padded[t]; copy.half += a; copy.wide ^= b; padded[t] = copy; }",
                f"{target} += padded[t].{self.pick(['tag', 'half', 'wide'])};",
            ]
        )

    def branch(self, width, depth):
        inner = self.narrower(width)
        tests = [f"{self.same_in(inner)} % {self.number(2, 5)}"]
        if inner == 1:
            tests += [f"t < {self.pick([1, 3, 31, 33])}", f"t % 32 != {self.number(32)}"]
        text = f"if ({self.pick(tests)}) {self.body(inner, depth)}"
        return text + (f" else {self.body(inner, depth)}" if self.number(3) == 0 else "")

    def loop(self, width, depth):
        inner, left = self.narrower(width), f"left{depth}"
        return f"for (int {left} = {self.same_in(inner)} % 4; {left}--;) {self.body(inner, depth)}"

    def exchange(self, width, _depth):
        width = self.group(width)
        other = (
            f"(t + {self.number(1, 70)}) % block.size()"
            if width == BLOCK
            else f"t ^ {self.number(1, width)}"
        )
        read = f"{self.variable()} += {self.pick(ARRAYS)}[{other}];"
        guard = self.pick(["", f"if ({self.variable()} & 4) "])
        if width >= 32 and self.number(4) == 0:
            guard, read = "", "b += load_matrix(&quads[t]);"
        return f"{self.barrier(width)}\n{guard}{read}\n{self.barrier(width)}"

    def sweep(self, width, _depth):
        """Each round adds the elements below `step` to those from there on."""
        width, array = self.group(width), self.pick(ARRAYS)
        group = name_of(width)
        rank = f"{group}.thread_rank()"
        return (
            f"for (uint32_t step = two / 2; step < {group}.size(); step *= 2) {{\n"
            f"{self.barrier(width)}\n"
            f"if ({rank} < step - {self.number(2)} && {rank} + step < {group}.size())\n"
            f"{array}[t + step] += {array}[t];\n}}\n{self.barrier(width)}"
        )

    def collective(self, width, _depth):
        width = self.group(min(width, 32))
        tile, value = name_of(width), self.value()
        forms = [
            f"{tile}.shfl_xor({value}, {self.number(1, width)})",
            f"{tile}.shfl_down({value}, {self.number(1, width)})",
            f"{tile}.ballot({value} & 8)",
            f"{tile}.match_any({value} & 3)",
        ]
        if width == 32:
            forms += [f"__reduce_add_sync({ALL_LANES}, {value})", f"multiply_matrices(a, {value})"]
        return f"{self.variable()} += {self.pick(forms)};"

    def body(self, width, depth, length=None):
        kinds = [self.access] * 3 + [self.oddity, self.partial_access]
        if depth:
            kinds += [self.branch, self.branch, self.loop]
        if width > 1:
            kinds += [self.exchange, self.sweep, self.collective]
        count = length or self.number(1, 4)
        return "{\n" + "\n".join(self.pick(kinds)(width, depth - 1) for _ in range(count)) + "\n}"

    def kernel(self, number):
        self.rare_barriers = self.pick([[], [], [], *([form] * 3 for form in RARE_BARRIERS)])
        cluster = "__cluster_dims__(BLOCKS)" * self.is_cluster()
        lines = [
            f"__global__ void {cluster} kernel{number}"
            "(uint32_t *device, uint16_t *managed, uint32_t two)",
            "{",
            *(f"__shared__ {kind} {name}[MOST_THREADS];" for name, kind in SHARED.items()),
            "__shared__ uint4 quads[MOST_THREADS];",
            "__shared__ Padded padded[MOST_THREADS];",
            "__shared__ uint32_t count;",
            "extern __shared__ uint32_t dynamic[];",
            "auto block = cg::this_thread_block();",
            *(f"auto tile{width} = cg::tiled_partition<{width}>(block);" for width in TILES),
            "device += blockIdx.x * MOST_THREADS, managed += blockIdx.x * MOST_THREADS;",
            "uint32_t t = block.thread_rank(), a = device[t], b = managed[t], c = a * b;",
            "uint32_t local[8] = {};",
            " = ".join(f"{name}[t]" for name in [*SHARED, "dynamic"]) + " = c;",
            "quads[t] = make_uint4(a, b, c, t);",
            "padded[t].tag = a, padded[t].half = b, padded[t].wide = c;",
            "if (t % 2) padded[t].spare = t;",
            "if (t == 0) count = 0;",
            MBARRIER_SETUP * (MBARRIER in self.rare_barriers),
            "block.sync();",
            self.body(BLOCK, depth=3, length=8),
            "block.sync();\nc += count;\nblock.sync();",
            f"if (t % 5 == 0) return;\n{self.body(1, depth=1)}" * self.number(2),
            "device[t] += a + 3 * b + 5 * c + local[a % 8] + quads[t].w + "
            + " + ".join(f"{name}[t]" for name in [*SHARED, "dynamic"])
            + ";",
            "}",
        ]
        return "\n".join(lines)

    def program(self, kernels):
        shapes = ["32, 1", "64, 1", "96, 1", "96, 8", "256, 1", "256, 16"]
        runs = [f"run({n}, kernel{n}, {self.pick(shapes)});" for n in range(kernels)]
        parts = [PRELUDE, *map(self.kernel, range(kernels)), "int main()\n{", *runs, "}\n"]
        return "\n".join(parts)


def random_program(seed, kernels=KERNELS):
    return Writer(seed).program(kernels)


if __name__ == "__main__":
    sys.stdout.write(random_program(*map(int, sys.argv[1:])))
