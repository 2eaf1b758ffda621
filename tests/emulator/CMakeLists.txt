# The CUDA sources built as plain C++ into a stand-in for _cuda.
set_source_files_properties(${cuda_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")
pybind11_add_module(emulator NO_EXTRAS ${cuda_kernels} fibers.cpp primitives.cpp
                    ${PROJECT_SOURCE_DIR}/csrc/bindings/cuda_module.cpp)
target_include_directories(emulator PRIVATE .)
target_compile_options(emulator PRIVATE -O2 -fno-strict-aliasing)
target_link_libraries(emulator PRIVATE shared)
set_property(SOURCE fibers.cpp PROPERTY COMPILE_OPTIONS -fno-builtin $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-fcf-protection=none>)

if(FASTFACEEVAL_EMULATOR STREQUAL "TSAN")
  set_property(SOURCE ${cuda_kernels} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=thread -g1)
  target_compile_definitions(emulator PRIVATE EMULATOR_TSAN)
  target_link_options(emulator PRIVATE -fsanitize=thread)
endif()

set_target_properties(emulator PROPERTIES OUTPUT_NAME _cuda)
install(TARGETS emulator DESTINATION fastfaceeval/_emulator)
