# Each block sums one column, and the last block averages sums that others may still be writing.
#
#     warpsan julia mean_across_blocks.jl [--fixed]
using CUDA

function average!(mean, sums)
    total = 0.0
    for column in 1:length(sums)
        total += sums[column] # <- here
    end
    mean[1] = total / length(sums)
    return
end

function sum_columns!(mean, sums, data, also_average)
    row, column, rows = threadIdx().x, blockIdx().x, blockDim().x
    partial = CuDynamicSharedArray(Float64, rows)
    partial[row] = data[row, column]
    step = rows ÷ 2
    while step > 0
        sync_threads()
        if row <= step
            partial[row] += partial[row + step]
        end
        step ÷= 2
    end
    if row == 1
        sums[column] = partial[1] # <- here
    end
    sync_threads()
    if also_average && row == 1 && column == gridDim().x
        average!(mean, sums)
    end
    return
end

fixed = "--fixed" in ARGS
data, sums, mean = CuArray(ones(32, 16)), CuArray(zeros(16)), CuArray(zeros(1))
@cuda threads=32 blocks=16 shmem=32*sizeof(Float64) sum_columns!(mean, sums, data, !fixed)
fixed && @cuda average!(mean, sums)
println(Array(mean) == [32] ? "right" : "wrong")
