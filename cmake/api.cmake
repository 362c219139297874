# What stands in for CUDA, in lib/warpsan:
#   LEVEL/libcuda.so.1     the driver, and all the code, once for each processor level
#   libcudart.so.VERSION   the runtime's names, which only jump into it
#   artifacts/             links to those, for CUDA.jl
#   warpsan-standalone     the program that `warpsan launch` and `warpsan replay` run
#   libwarpsan-loader.so   the LD_AUDIT library that puts them in the place of NVIDIA's
enable_language(ASM)

add_layer(device device reproducer)
add_layer(api api device)
target_sources(api PRIVATE src/entry/driver_stubs.S)

# Only libcuda.so.1 needs an engine at link time, and so does a test of these layers.
list(GET WARPSAN_LEVELS 0 first_level)
target_link_libraries(device INTERFACE
                      $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:cpu_${first_level}>)

foreach(level IN LISTS WARPSAN_LEVELS)
  add_library(cuda_${level} SHARED src/entry/driver_stubs.S src/api/exports.c)
  target_link_libraries(cuda_${level} PRIVATE api device cpu_${level})
  target_link_options(cuda_${level} PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete
                      LINKER:--as-needed LINKER:-z,now)
  set_target_properties(cuda_${level} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINKER_LANGUAGE C
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${level})
  list(APPEND stand_ins cuda_${level})
endforeach()

foreach(version 11.0 12 13)
  string(REGEX MATCH "^[0-9]+" major ${version})
  set(script ${generated}/libcudart${major}.map)
  file(CONFIGURE OUTPUT ${script}
       CONTENT "libcudart.so.${version} { global: cuda*; __cuda*; local: *; };\n")
  add_library(cudart${major} SHARED src/entry/runtime_stubs.S)
  target_compile_definitions(cudart${major} PRIVATE RUNTIME_VERSION=${major})
  target_include_directories(cudart${major} PRIVATE ${generated})
  target_link_libraries(cudart${major} PRIVATE cuda_${first_level})
  target_link_options(cudart${major} PRIVATE -Xlinker --version-script=${script})
  set_target_properties(cudart${major} PROPERTIES OUTPUT_NAME cudart SUFFIX .so.${version}
                        SKIP_BUILD_RPATH ON LINKER_LANGUAGE C)
  list(APPEND stand_ins cudart${major})
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/artifacts)
  file(CREATE_LINK ../libcudart.so.${version}
       ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/artifacts/libcudart.so.${version} SYMBOLIC)
endforeach()

file(GLOB standalone_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/standalone/*.c)
add_executable(warpsan-standalone ${standalone_sources})
target_include_directories(warpsan-standalone SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
target_link_libraries(warpsan-standalone PRIVATE cuda_${first_level} ptx report)
set_target_properties(warpsan-standalone PROPERTIES SKIP_BUILD_RPATH ON
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# It runs in every process, beside a C library of its own, where no sanitizer can follow.
file(GLOB loader_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/loader/*.[cS])
add_library(warpsan-loader MODULE ${loader_sources} src/image/captured.c src/base/file.c)
target_include_directories(warpsan-loader PRIVATE ${generated})
target_compile_options(warpsan-loader PRIVATE -fno-sanitize=all)
target_link_options(warpsan-loader PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(warpsan-loader PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(warpsan-loader ${stand_ins})
