"""Kernels in which one thread reads variables under a condition and then writes them. Compilers
like to make such a read in all threads.

The program's arguments are the two threads that the condition lets in. With `5 5` it has no race,
and with `5 37` every kernel has one. With `99 99` nothing writes or reads the variables.
"""

import random
import re

from harness import compile_text

PRELUDE = """\
#include <cstdio>
#include <cstdlib>

struct Pair {
    int first;
    float second;
};

__device__ int global_word;
__device__ Pair global_pair;
__managed__ int managed_word;
__device__ unsigned total;

template <typename Type> __device__ __noinline__ int guarded(bool asks, const Type &value, int a)
{
    return asks && value > a ? 3 : a;
}

typedef void Kernel(int *, int, int, int);
"""

VARIABLES = [
    *("word", "flag", "half", "wide", "real", "precise", "row[3]", "row[one & 7]", "pair.first"),
    *("dynamic[1]", "global_word", "global_pair.second", "managed_word", "out[64]"),
]

OWNERS = [
    ["(t == owner || t == rival)"],
    ["t % 32 == owner", "t <= rival"],
    ["t >= owner", "t <= rival", "(t & 31) == owner"],
    ["(t - owner) * (t - rival) == 0"],
    ["one", "(t - owner) * (t - rival) == 0"],
]

# G is the condition, V is a variable, X and Y test variables, D tests the thread's own data, and E
# is an effect.
STATEMENTS = [
    "if (G && X) E",
    "if (G && X) E else a ^= 9;",
    "if (!(G) || X) E",
    "if (G) { if (X) E }",
    "if (G && !V) a += 7; else E",
    "if (G && V > 0 && V < 5) E",
    "if (G && V > t - 99 && V < 5 * one) E",
    "a += guarded(G, V, a);",
    "a += G ? V > 0 : 2;",
    "switch (G ? (int)V : 4) { case 1: E break; case 4: a += 9; }",
    "if (G && X && Y) E",
    "if (G && (X || Y)) E",
    "if (G && X && D) E",
    "if (D && G && X) E",
    "if (!D || (G && X)) E",
    "if (!D) E else if (G && X) a += 3;",
    "a += G && X;",
    "a = G && X ? a * 3 : a + 1;",
    "a = G ? a + V : a;",
    "if (G) a = max(a, (int)V);",
    "if (G && X) a = V;",
    "if (G && V > a) a = V;",
    "while (G && a++ < V) E",
    "for (int at = 0; at < 4 * one; at++) if (G && V > at) E",
    "for (int at = 0; at < 4 * one; at++) { if (G && V == at) break; E }",
    "a += __ballot_sync(~0u, G && X);",
    "for (int at = 0; at < 4 * one; at++) if (G) V += at + t;",
    "for (int at = 0; at < 4 * one; at++) if (G && V < at + t) V = at + t;",
    "for (int at = 0; at < 4 * one; at++) if (G) a += V * at;",
    "for (int at = 0; at < 4 * one; at++) a += __shfl_sync(~0u, G ? V + at : a, 5);",
    "for (int at = 0; at < 4 * one; at++) { if (G && X) E __syncwarp(); }",
    "for (int at = 0; at < (G ? V : 2); at++) E",
    "do a++; while (G && a < V + 3);",
    "if (G) a += V ? 2 : 0;",
    "if (G) a |= (int)V;",
    "a += (G && X) * t;",
    "if (G) a += V * 3; else a -= 2;",
    "out[t] = G ? V : -1;",
    "if (G) out[t] = V; else if (t > 40) out[t] = 3;",
    "a += sqrtf(G ? V : 4);",
    "a += __shfl_sync(~0u, G ? V : 0, 5);",
    "if (G && atomicAdd(&total, 1) >= 0u && X) E",
    "if (G && X && atomicAdd(&total, 1)) a++;",
    'if (G && X) printf("", a);',
]
EFFECTS = ["atomicAdd(&total, a);", "out[t] = a;", "a = a * 5 + 1;"]
KERNELS = 2 * len(STATEMENTS)


def kernel(number, chance):
    pick = chance.choice
    first, second = chance.sample(VARIABLES, 2)
    statement = STATEMENTS[number % len(STATEMENTS)]
    words = {
        "G": " && ".join(pick(OWNERS)),
        "V": first,
        "X": pick(["{}", "{} == one", "{} > 0", "{} + t < 99"]).format(first),
        "Y": pick(["{} < 9", "{} != 7"]).format(second),
        "D": "(data >= 0)",
        "E": pick(EFFECTS),
    }
    statement = "".join(words.get(letter, letter) for letter in statement)
    return f"""\
__global__ void kernel{number}(int *out, int owner, int rival, int one)
{{
__shared__ int word, row[8];
__shared__ bool flag;
__shared__ long wide;
__shared__ short half;
__shared__ float real;
__shared__ double precise;
__shared__ Pair pair;
extern __shared__ int dynamic[];
int t = threadIdx.x, data = out[t], a = data;
if (t == 0 && owner < 64) {first} = one, {second} = one;
__syncthreads();
{statement}
if (t == owner) {first} = 0, {second} = 0;
__syncthreads();
out[t] += a;
if (t == owner) out[t] += {first} + {second};
}}
"""


def guarded_program(seed):
    chance = random.Random(seed)
    launches = "\n".join(f"run(kernel{number});" for number in range(KERNELS))
    return f"""{PRELUDE}
{"".join(kernel(number, chance) for number in range(KERNELS))}
int main(int, char **arguments)
{{
int *out;
cudaMalloc(&out, 65 * sizeof *out);
auto run = [&](Kernel *kernel) {{
cudaMemset(out, 0, 64 * sizeof *out);
kernel<<<1, 64, 8>>>(out, atoi(arguments[1]), atoi(arguments[2]), 1);
}};
{launches}
return cudaDeviceSynchronize();
}}
"""


def racing_kernels(run):
    assert set(run.kinds) == {"race"}, run.stderr
    return {int(re.search(r"kernel(\d+)", str(found["sites"]))[1]) for found in run.findings}


def assert_guards_are_heeded(warpsan, seed):
    program = compile_text("guarded.cu", guarded_program(seed))
    warpsan(program, 5, 5).assert_clean()
    warpsan(program, 99, 99).assert_clean()
    assert racing_kernels(warpsan(program, 5, 37)) == set(range(KERNELS))
