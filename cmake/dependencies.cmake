# Finds what warpsan is built from. scripts/setup installs all of it.
find_package(Threads REQUIRED)

# Archives are linked into our shared libraries with their names hidden, so that they and a checked
# program's own copy of the same library cannot replace each other.
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_library(LZ4_ARCHIVE liblz4.a REQUIRED)
string(APPEND CMAKE_SHARED_LINKER_FLAGS " -Wl,--exclude-libs,ALL -Wl,--as-needed")
string(APPEND CMAKE_MODULE_LINKER_FLAGS " -Wl,--exclude-libs,ALL -Wl,--as-needed")

find_library(ELF_LIBRARY elf REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_library(IBERTY_ARCHIVE libiberty.a REQUIRED)

# Only CUDA's headers are used: those beside nvcc, or those that scripts/setup or pip unpacked.
find_program(NVCC nvcc PATHS ${PROJECT_SOURCE_DIR}/build/cuda/bin)
if(NVCC)
  execute_process(COMMAND ${NVCC} --dryrun -E -x cu /dev/null ERROR_VARIABLE nvcc_plan OUTPUT_QUIET)
  string(REGEX MATCH "INCLUDES=\"-I([^\"]+)\"" nvcc_includes "${nvcc_plan}")
endif()
find_path(CUDA_INCLUDE_DIR cuda_runtime_api.h HINTS "${CMAKE_MATCH_1}"
          PATH_SUFFIXES nvidia/cu13/include REQUIRED)
