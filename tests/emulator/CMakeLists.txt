# The CUDA sources built as plain C++ into a stand-in for _cuda.
set_source_files_properties(${cuda_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")
pybind11_add_module(emulator NO_EXTRAS ${cuda_kernels} fibers.cpp primitives.cpp
                    ${PROJECT_SOURCE_DIR}/csrc/bindings/cuda_module.cpp)
target_include_directories(emulator PRIVATE .)
target_compile_options(emulator PRIVATE -O2 -fno-strict-aliasing)
target_link_libraries(emulator PRIVATE shared)
set_property(SOURCE fibers.cpp PROPERTY COMPILE_OPTIONS -fno-builtin $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-fcf-protection=none>)

if(FASTFACEEVAL_SANITIZE STREQUAL "thread")
  # The scheduler tells the sanitizer of its switches, and is not itself under test.
  set_property(SOURCE fibers.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)
  target_compile_definitions(emulator PRIVATE EMULATOR_TSAN)
endif()

set_target_properties(emulator PROPERTIES OUTPUT_NAME _cuda)
install(TARGETS emulator DESTINATION fastfaceeval/_emulator)
