"""Device memory for the clients that bring no array type, through cuda-bindings."""

import numpy as np
from cuda.bindings import driver


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, status
    return results[0] if results else None


class DeviceArray:
    def __init__(self, values):
        self.like = np.ascontiguousarray(values)
        self.dtype = self.like.dtype
        self.pointer = int(call(driver.cuMemAlloc, self.like.nbytes))
        call(driver.cuMemcpyHtoD, self.pointer, self.like, self.like.nbytes)

    def data_ptr(self):
        return self.pointer

    def get(self):
        values = np.empty_like(self.like)
        call(driver.cuMemcpyDtoH, values, self.pointer, values.nbytes)
        return values
