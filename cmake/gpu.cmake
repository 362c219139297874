# The GPU engine: lib/warpsan/gpu/libcuda.so.1, which forwards to the real driver.

add_layer(gpu gpu reproducer)

# The code that runs on the device becomes PTX, and that becomes strings in the library.
file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/gpu/kernel/*)
foreach(name checks shadow_checks service)
  add_custom_command(
    OUTPUT ${generated}/gpu_${name}.c
    COMMAND ${NVCC} -ptx -rdc=true -arch=sm_75 -std=c++17 -I ${PROJECT_SOURCE_DIR}/src
            ${PROJECT_SOURCE_DIR}/src/gpu/kernel/${name}.cu -o ${generated}/gpu_${name}.ptx
    COMMAND ${CMAKE_COMMAND} -DINPUT=${generated}/gpu_${name}.ptx -DNAME=gpu_${name}_ptx
            -DOUTPUT=${generated}/gpu_${name}.c -P ${CMAKE_CURRENT_LIST_DIR}/embed_ptx.cmake
    DEPENDS ${kernel_sources} ${PROJECT_SOURCE_DIR}/src/gpu/protocol.h
            ${PROJECT_SOURCE_DIR}/src/gpu/shadow/layout.h ${CMAKE_CURRENT_LIST_DIR}/embed_ptx.cmake)
  target_sources(gpu PRIVATE ${generated}/gpu_${name}.c)
endforeach()

add_library(cuda_gpu SHARED src/entry/driver_stubs.S)
target_link_libraries(cuda_gpu PRIVATE gpu)
target_link_options(cuda_gpu PRIVATE LINKER:-z,nodelete LINKER:-z,now)
set_target_properties(cuda_gpu PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINKER_LANGUAGE C
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpu)

# For tests without a GPU: the CPU engine in the part of the real driver, and the GPU engine with a
# runtime in front of it, since NVIDIA's works only with NVIDIA's driver.
if(WARPSAN_TESTS)
  list(GET WARPSAN_LEVELS -1 last_level)
  add_library(pretended_gpu SHARED tests/gpu/pretended_gpu.c src/entry/driver_stubs.S)
  target_link_libraries(pretended_gpu PRIVATE api device cpu_${last_level})
  target_link_options(pretended_gpu PRIVATE LINKER:-Bsymbolic LINKER:--wrap=report_checked_launch
                      LINKER:--wrap=report_finding LINKER:--wrap=report_notice
                      LINKER:--wrap=ptx_module_parse LINKER:--wrap=call_dispatch
                      LINKER:--wrap=report_pending_launches)
  add_library(bridged_engine SHARED tests/gpu/runtime_bridge.c src/entry/driver_stubs.S)
  target_link_libraries(bridged_engine PRIVATE gpu)
  target_link_options(bridged_engine PRIVATE -s LINKER:-Bsymbolic LINKER:--wrap=call_dispatch)
  set_target_properties(bridged_engine PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
  set_target_properties(pretended_gpu bridged_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                        ${PROJECT_BINARY_DIR}/tests/gpu)
endif()
