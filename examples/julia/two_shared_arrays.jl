# Two dynamic shared arrays start at the same byte, so each difference is 0 instead of 1.
#
#     warpsan julia two_shared_arrays.jl [--fixed]
using CUDA

function subtract!(values, plus_one, original, i)
    value = values[i]
    plus_one[i] = value + 1
    original[i] = value # <- here
    sync_threads()
    values[i] = plus_one[i] - original[i] # <- here
    return
end

function difference!(values)
    plus_one = CuDynamicSharedArray(Int, length(values))
    original = CuDynamicSharedArray(Int, length(values))
    subtract!(values, plus_one, original, threadIdx().x)
    return
end

function difference_fixed!(values)
    plus_one = CuDynamicSharedArray(Int, length(values))
    original = CuDynamicSharedArray(Int, length(values), sizeof(plus_one))
    subtract!(values, plus_one, original, threadIdx().x)
    return
end

kernel = "--fixed" in ARGS ? difference_fixed! : difference!
numbers = CuArray(collect(1:8))
@cuda threads=8 shmem=2*sizeof(numbers) kernel(numbers)
println(Array(numbers) == ones(8) ? "right" : "wrong")
