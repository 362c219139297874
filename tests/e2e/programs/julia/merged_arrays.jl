# The compiler sees that these arrays are one, and leaves only one store and no load.
using CUDA

function difference!(values)
    i = threadIdx().x
    plus_one = CuDynamicSharedArray(Int, length(values)) # <- here
    original = CuDynamicSharedArray(Int, length(values)) # <- here
    plus_one[i] = values[i] + 1
    original[i] = values[i]
    sync_threads()
    values[i] = plus_one[i] - original[i]
    return
end

numbers = CuArray(collect(1:8))
@cuda threads=8 shmem=2*sizeof(numbers) difference!(numbers)
synchronize()
