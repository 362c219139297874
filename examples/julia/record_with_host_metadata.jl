# A record's descriptor is on the device, but the shape that it points to is still on the host.
#
#     warpsan julia record_with_host_metadata.jl [--fixed]
using CUDA

struct Descriptor
    shape::Ptr{Int}
end

function count_columns!(out, descriptors)
    out[1] = unsafe_load(descriptors[1].shape, 2) # <- here
    return
end

on_host = [10, 12]
on_device = CuArray(on_host)
shape = "--fixed" in ARGS ? Ptr{Int}(UInt(pointer(on_device))) : pointer(on_host)
descriptors, out = CuArray([Descriptor(shape)]), CuArray([0])
@cuda count_columns!(out, descriptors)
println(Array(out) == [12] ? "right" : "wrong")
