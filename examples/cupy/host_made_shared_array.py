"""A "shared" array is made on the host and passed in, but shared memory exists only in a block.

warpsan python host_made_shared_array.py [--fixed]
"""

import sys

import cupy as cp
import numpy as np

SOURCE = r"""
extern "C" __global__ void fill(unsigned long long shared, double *out)
{
#ifdef FIXED
    __shared__ double tile[20];
    shared = __cvta_generic_to_shared(tile);
#endif
    unsigned long long own = shared + 8 * threadIdx.x;
    asm volatile("st.shared.f64 [%0], %1;" ::"l"(own), "d"(1.0)); // <- here
    asm volatile("ld.shared.f64 %0, [%1];" : "=d"(out[threadIdx.x]) : "l"(own));
}
"""
fill = cp.RawKernel(SOURCE, "fill", ("-DFIXED",) if "--fixed" in sys.argv else ())

made_on_host, out = np.zeros(20), cp.empty(20)
fill((1,), (20,), (np.uint64(made_on_host.ctypes.data), out))
print("right" if (out.get() == 1).all() else "wrong")
