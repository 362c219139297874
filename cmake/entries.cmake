# Lists CUDA's entry points and error names, from NVIDIA's headers, in ${generated}/*.def.

# Sets `result` to the first group of each match of `pattern` in the headers that follow.
function(find_in_headers result pattern)
  set(found "")
  foreach(header IN LISTS ARGN)
    if(EXISTS ${CUDA_INCLUDE_DIR}/${header})
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CUDA_INCLUDE_DIR}/${header})
      file(READ ${CUDA_INCLUDE_DIR}/${header} text)
      string(REGEX MATCHALL "${pattern}" matches "${text}")
      list(TRANSFORM matches REPLACE "${pattern}" "\\1")
      list(APPEND found ${matches})
    endif()
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Writes `macro(ITEM)` for each item.
function(write_list file macro)
  set(items ${ARGN})
  list(TRANSFORM items REPLACE "(.+)" "${macro}(\\1)\n")
  list(JOIN items "" text)
  file(CONFIGURE OUTPUT ${generated}/${file} CONTENT "${text}")
endfunction()

# Writes the names that the headers declare or rename to, with their per-thread forms, in order.
function(write_entries file prefix calling_convention headers)
  set(name "${prefix}[A-Z][A-Za-z0-9_]*")
  find_in_headers(declared "${calling_convention}[ \n]+(${name}) *\\(" ${headers})
  find_in_headers(per_stream "_API_PTSZ\\((${name})\\)" ${headers})
  find_in_headers(per_thread "_API_PTDS\\((${name})\\)" ${headers})
  set(names ${declared} ${per_stream} ${per_thread} ${ARGN})
  find_in_headers(renamed "#define ${name} +(${name})" ${headers})
  list(TRANSFORM per_stream APPEND _ptsz)
  list(TRANSFORM per_thread APPEND _ptds)
  list(APPEND names ${per_stream} ${per_thread} ${renamed})
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  write_list(${file} ENTRY ${names})
endfunction()

write_entries(driver_entries.def cu CUDAAPI "cuda.h;cudaGL.h" cuProfilerStart cuProfilerStop
              cuProfilerInitialize)

# What compilers call, and what the runtimes of CUDA 11 and 12 have and that of CUDA 13 has not.
set(unlisted_runtime_entries
    __cudaGetKernel __cudaInitModule __cudaLaunchKernel __cudaLaunchKernel_ptsz
    __cudaPopCallConfiguration __cudaPushCallConfiguration __cudaRegisterFatBinary
    __cudaRegisterFatBinaryEnd __cudaRegisterFunction __cudaRegisterHostVar
    __cudaRegisterManagedVar __cudaRegisterSurface __cudaRegisterTexture __cudaRegisterUnifiedTable
    __cudaRegisterVar __cudaUnregisterFatBinary
    cudaBindTexture cudaBindTexture2D cudaBindTextureToArray cudaUnbindTexture
    cudaEventElapsedTime_v2 cudaGetDeviceProperties_v2 cudaGraphAddDependencies_v2
    cudaGraphAddNode_v2 cudaGraphGetEdges_v2 cudaGraphNodeGetDependencies_v2
    cudaGraphNodeGetDependentNodes_v2 cudaGraphRemoveDependencies_v2
    cudaLaunchCooperativeKernelMultiDevice cudaMemAdvise_v2 cudaMemPrefetchAsync_v2
    cudaMemPrefetchAsync_v2_ptsz cudaProfilerInitialize cudaProfilerStart cudaProfilerStop
    cudaSetDoubleForDevice cudaSetDoubleForHost cudaSignalExternalSemaphoresAsync_v2
    cudaSignalExternalSemaphoresAsync_v2_ptsz cudaStreamGetCaptureInfo_v2
    cudaStreamGetCaptureInfo_v2_ptsz cudaStreamGetCaptureInfo_v3 cudaStreamGetCaptureInfo_v3_ptsz
    cudaStreamUpdateCaptureDependencies_v2 cudaStreamUpdateCaptureDependencies_v2_ptsz
    cudaThreadExit cudaThreadGetCacheConfig cudaThreadGetLimit cudaThreadSetCacheConfig
    cudaThreadSetLimit cudaThreadSynchronize cudaWaitExternalSemaphoresAsync_v2
    cudaWaitExternalSemaphoresAsync_v2_ptsz)
write_entries(runtime_entries.def cuda CUDARTAPI
              "cuda_runtime_api.h;cuda_gl_interop.h;cuda_egl_interop.h;cuda_vdpau_interop.h"
              ${unlisted_runtime_entries})

# Each driver function, once for every CUDA version that changed it.
find_in_headers(revisions "\\*PFN_(cu[A-Za-z0-9]+_v[0-9]+)\\)" cudaTypedefs.h
                cudaProfilerTypedefs.h)
list(REMOVE_DUPLICATES revisions)
list(TRANSFORM revisions REPLACE "_v" ", ")
write_list(driver_revisions.def REVISION ${revisions})

find_in_headers(errors "\n +(CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) += +[0-9]+)" cuda.h)
list(TRANSFORM errors REPLACE " += +" ", ")
write_list(driver_errors.def ERROR ${errors})

find_in_headers(errors "\n +(cuda(Success|Error[A-Za-z0-9]+) += +[0-9]+)" driver_types.h)
list(TRANSFORM errors REPLACE " += +" ", ")
write_list(runtime_errors.def ERROR ${errors})
