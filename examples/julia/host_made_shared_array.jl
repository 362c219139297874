# A shared array is made on the host and passed in. It exists only inside a running block.
#
#     warpsan julia host_made_shared_array.jl [--fixed]
using CUDA

function count_up!(out, tile)
    i = threadIdx().x
    tile[i] = i # <- here
    sync_threads()
    out[i] = tile[end + 1 - i]
    return
end

count_up_fixed!(out) = count_up!(out, CuStaticSharedArray(Float64, 20))

out = CuArray(zeros(20))
if "--fixed" in ARGS
    @cuda threads=20 count_up_fixed!(out)
else
    tile = CuStaticSharedArray(Float64, 20)
    @cuda threads=20 count_up!(out, tile)
end
println(Array(out) == 20:-1:1 ? "right" : "wrong")
