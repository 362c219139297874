# Correct uses of CUDA.jl and KernelAbstractions. Each prints "right".
using CUDA, KernelAbstractions

say(is_right) = println(is_right ? "right" : "wrong")

host = Float32.(1:5000)
device = CuArray(host)
say(Array(2 .* device .+ 1) == 2 .* host .+ 1)
say(sum(device) == 5000 * 5001 ÷ 2)

@kernel function reverse_groups!(values)
    i = @index(Local)
    global_i = @index(Global)
    tile = @localmem Float32 50
    tile[i] = values[global_i]
    @synchronize
    values[global_i] = tile[51 - i]
end
reverse_groups!(CUDABackend(), 50)(device; ndrange=5000)
say(Array(device) == vec(reverse(reshape(host, 50, :); dims=1)))

function draw!(values)
    values[threadIdx().x] = rand(Float32) + rand(Float32)
    return
end
drawn = CuArray(zeros(Float32, 64))
@cuda threads=64 draw!(drawn)
say(all(x -> 0 < x < 2, Array(drawn)) && length(unique(Array(drawn))) > 32)

# Julia stops its threads for the garbage collector, and finds a stack overflow, by SIGSEGV.
foreach(wait, [Threads.@spawn foreach(n -> n % 10 == 0 ? GC.gc(false) : rand(9999), 1:40) for _ in 1:2])
endless(n) = 1 + endless(n + 1)
say(try endless(1) catch error; error isa StackOverflowError end)
