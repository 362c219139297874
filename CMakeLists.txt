cmake_minimum_required(VERSION 3.18)
project(warpsan VERSION 0.1.0 LANGUAGES C)

option(WARPSAN_WERROR "Treat compiler warnings as errors" OFF)
set(WARPSAN_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
option(WARPSAN_FUZZ "Build the fuzz targets with libFuzzer; needs clang" OFF)
option(WARPSAN_TESTS "Build the unit tests" ON)
set(WARPSAN_EMULATOR "" CACHE STRING "The command that the unit tests run under, as a list")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(default_levels baseline avx2)
else()
  set(default_levels baseline)
endif()
set(WARPSAN_LEVELS "${default_levels}" CACHE STRING "Processor levels to build the CPU engine for")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/warpsan)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers $<$<BOOL:${WARPSAN_WERROR}>:-Werror>)
if(WARPSAN_SANITIZE)
  add_compile_options(-fsanitize=${WARPSAN_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WARPSAN_SANITIZE})
  # ThreadSanitizer ignores fences. Ours order only what a kernel shares with the host.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
if(WARPSAN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
endif()
include_directories(src)

set(generated ${PROJECT_BINARY_DIR}/generated)
include(cmake/dependencies.cmake)
include(cmake/entries.cmake)

# A static library of every source file in one folder of src/ and below it.
function(add_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# The layers that go into the checked process, from the bottom up.
add_layer(base base Threads::Threads m)
add_layer(clients clients base ${CMAKE_DL_LIBS})
add_layer(report report clients)
add_layer(ptx ptx base)
add_layer(image image ptx ${ZSTD_ARCHIVE} ${LZ4_ARCHIVE} ${ELF_LIBRARY})
add_layer(memory memory report ptx image)
add_layer(check check memory)
target_include_directories(check PUBLIC ${generated})
target_include_directories(check SYSTEM PUBLIC ${CUDA_INCLUDE_DIR})
add_layer(reproducer reproducer check)

set(level_options_baseline "")
# gcc would clear and copy a register's worth of bytes with `rep`, which is slow to start.
set(level_options_avx2 -march=x86-64-v3 $<$<C_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
foreach(level IN LISTS WARPSAN_LEVELS)
  add_layer(cpu_${level} cpu check)
  target_compile_options(cpu_${level} PUBLIC ${level_options_${level}} -ffp-contract=off)
  target_compile_options(cpu_${level} PRIVATE -O2 -ftree-vectorize -fno-math-errno -fno-trapping-math
                         $<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
endforeach()

# Hundreds of unrolled handlers: full debug information, or instrumenting them, takes minutes.
set(handler_options -g1)
if(WARPSAN_SANITIZE)
  list(APPEND handler_options -Og)
endif()
set_source_files_properties(src/cpu/compute/specialized.c src/cpu/memory/load_store.c PROPERTIES
                            COMPILE_OPTIONS "${handler_options}")

include(cmake/api.cmake)
include(cmake/gpu.cmake)

# The launcher. The heavy libraries stay here, outside the checked process.
add_layer(render render base ${JANSSON_LIBRARY})
add_layer(cli cli render report ${DW_LIBRARY} ${ELF_LIBRARY} ${IBERTY_ARCHIVE})
target_compile_definitions(render PUBLIC WARPSAN_VERSION="${PROJECT_VERSION}")
add_executable(warpsan src/cli/main.c)
target_link_libraries(warpsan cli)

include(cmake/python.cmake)
include(cmake/install.cmake)
if(WARPSAN_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
