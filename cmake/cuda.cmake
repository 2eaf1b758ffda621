# Sets cuda_is_usable and the architectures. It asks nvcc before the language is enabled, because enabling it
# with an architecture that the compiler lacks would end the whole build.

set(cuda_is_usable OFF)
if(NOT FASTFACEEVAL_CUDA)
  return()
endif()

macro(do_without_cuda reason)
  if(NOT FASTFACEEVAL_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "The CUDA back end cannot be built: ${reason}")
  endif()
  message(STATUS "Building without the CUDA back end: ${reason}")
  return()
endmacro()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  do_without_cuda("no nvcc was found that works with this C++ compiler")
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
if(NOT nvcc_banner MATCHES "release ([0-9.]+)" OR CMAKE_MATCH_1 VERSION_LESS 12)
  do_without_cuda("it needs nvcc 12 or later, and ${CMAKE_CUDA_COMPILER} is ${CMAKE_MATCH_1}")
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE nvcc_targets)
  # Volta, Turing, Ampere, Ada, Hopper and both Blackwells. Any later GPU compiles the PTX.
  foreach(architecture 70 75 80 89 90 100 120)
    if(nvcc_targets MATCHES "sm_${architecture}\n")
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
    endif()
  endforeach()
  list(APPEND CMAKE_CUDA_ARCHITECTURES 90-virtual)
endif()
message(STATUS "Building the CUDA back end for: ${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
set(cuda_is_usable ON)
