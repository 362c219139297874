# A pointer loses its upper bits. In the original bug the compiler did this; here the source does.
#
#     warpsan julia masked_pointer.jl [--fixed]
using CUDA, KernelAbstractions

@kernel function copy_first!(target, ::Val{mask}, source) where {mask}
    address = reinterpret(UInt64, pointer(source)) & mask # <- here
    target[1] = unsafe_load(reinterpret(typeof(pointer(source)), address)) # <- here
end

mask = "--fixed" in ARGS ? typemax(UInt64) : UInt64(2)^40 - 1
target, source = CuArray([0.0f0]), CuArray([1.0f0])
copy_first!(CUDABackend(), 1)(target, Val(mask), source; ndrange=1)
println(Array(target) == [1] ? "right" : "wrong")
