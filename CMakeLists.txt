cmake_minimum_required(VERSION 3.26)
project(fastfaceeval LANGUAGES CXX)

set(FASTFACEEVAL_CUDA AUTO CACHE STRING "Build _cuda: AUTO (where nvcc exists), ON or OFF")
option(FASTFACEEVAL_WERROR "Treat compiler warnings as errors" OFF)
option(FASTFACEEVAL_EMULATOR "Also build the CUDA kernels for the host, for the tests" OFF)
set(FASTFACEEVAL_SANITIZE "" CACHE STRING "Sanitizers for the host code, as -fsanitize takes them")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

include_directories(csrc)
# Results have the same bits everywhere only if no compiler fuses a product into a sum unasked.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off;-fno-trapping-math;-fno-math-errno>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-Wall,-ffp-contract=off;--threads=0>")
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FASTFACEEVAL_WERROR})
if(FASTFACEEVAL_SANITIZE)
  set(sanitizers -fsanitize=${FASTFACEEVAL_SANITIZE} -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-O1;-g1>")
  add_link_options(${sanitizers})
endif()

# What both back ends are built from.
add_library(shared OBJECT
  csrc/core/ids.cpp csrc/core/pooling.cpp csrc/core/reducers.cpp
  csrc/bindings/arrays.cpp csrc/bindings/boxes.cpp csrc/bindings/errors.cpp
  csrc/bindings/search.cpp csrc/bindings/similarity.cpp)
target_link_libraries(shared PUBLIC pybind11::module Threads::Threads)

pybind11_add_module(_core NO_EXTRAS
  csrc/bindings/core_module.cpp csrc/bindings/curves.cpp csrc/bindings/detections.cpp csrc/bindings/tables.cpp
  csrc/bindings/checksums.cpp csrc/bindings/distances.cpp csrc/bindings/pictures.cpp csrc/bindings/resampling.cpp
  csrc/bindings/files.cpp csrc/bindings/onnx_operator.cpp
  csrc/cpu/box_files.cpp csrc/cpu/distances.cpp csrc/cpu/matches.cpp csrc/cpu/pictures.cpp csrc/cpu/resampling.cpp
  csrc/cpu/boxes.cpp csrc/cpu/curves.cpp csrc/cpu/dispatch.cpp csrc/cpu/fields.cpp csrc/cpu/pairs.cpp
  csrc/cpu/checksum.cpp csrc/cpu/pooling.cpp csrc/cpu/search.cpp csrc/cpu/table.cpp csrc/cpu/tiles.cpp
  csrc/cpu/coco.cpp csrc/cpu/json_records.cpp
  csrc/cpu/regions.cpp csrc/cpu/headers.cpp csrc/cpu/panels.cpp csrc/cpu/thin_bands.cpp)
target_link_libraries(_core PRIVATE shared)
install(TARGETS _core DESTINATION fastfaceeval)

function(add_instruction_set name)
  add_library(kernels_${name} OBJECT csrc/cpu/kernels.cpp)
  target_compile_definitions(kernels_${name} PRIVATE FFE_ISA=${name} FFE_ISA_${name} FFE_ISA_NAME="${name}")
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${name})
endfunction()

add_instruction_set(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt -mpclmul -mvpclmulqdq)
  add_instruction_set(avx2 ${avx2_flags})
  add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
                      -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_instruction_set(neon)
  add_instruction_set(neon_dot -march=armv8.2-a+dotprod)
endif()

set(cuda_kernels boxes pairs pooling products ranking runtime screen search tiles uploads vectors)
list(TRANSFORM cuda_kernels REPLACE ".+" "${PROJECT_SOURCE_DIR}/csrc/cuda/\\0.cu")

include(cmake/cuda.cmake)
if(cuda_is_usable)
  enable_language(CUDA)
  pybind11_add_module(_cuda NO_EXTRAS ${cuda_kernels} csrc/cuda/primitives.cu csrc/bindings/cuda_module.cpp)
  set_target_properties(_cuda PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
  target_include_directories(_cuda PRIVATE csrc/cuda)
  target_link_libraries(_cuda PRIVATE shared ${CMAKE_DL_LIBS})
  install(TARGETS _cuda DESTINATION fastfaceeval)
endif()

if(FASTFACEEVAL_EMULATOR)
  add_subdirectory(tests/emulator)
endif()
