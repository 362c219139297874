# Spare threads fail a bounds check. The program catches that and goes on.
using CUDA

function number!(values)
    values[threadIdx().x + 64 * (blockIdx().x - 1)] = 7 # <- here
    return
end

launch(values) = @cuda threads=64 blocks=3 number!(values) # launched

values = CuArray(zeros(Int, 100))
try
    launch(values)
    synchronize()
catch error
    println(nameof(typeof(error)))
end
println(Array(values) == fill(7, 100) ? "right" : "wrong")
