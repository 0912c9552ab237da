find_library(BOOST_CONTEXT_LIBRARY boost_context REQUIRED)

add_library(cuda_on_host STATIC cublas.cpp device_memory.cpp runtime.cpp scheduler.cpp)
target_include_directories(cuda_on_host PUBLIC include)
target_link_libraries(cuda_on_host PRIVATE ${BOOST_CONTEXT_LIBRARY})
# A load that a kernel's own bounds check guards looks uninitialized to GCC.
target_compile_options(cuda_on_host PUBLIC -Wno-maybe-uninitialized)
# Kernels read the same memory as elements and as packs, which nvcc allows.
target_compile_options(cuda_on_host PUBLIC -fno-strict-aliasing)
if(LUMAT_SANITIZE)
  # AddressSanitizer does not know the fibers' stacks. The scheduler is most of the run time, and
  # is not what is being tested.
  target_compile_options(cuda_on_host INTERFACE --param=asan-stack=0)
  target_compile_options(cuda_on_host PRIVATE -O2 --param=asan-stack=0
                         --param=asan-instrument-reads=0 --param=asan-instrument-writes=0
                         -fno-sanitize=alignment,bounds)
endif()

add_executable(faulty_kernels faulty_kernels.cpp)
target_link_libraries(faulty_kernels PRIVATE cuda_on_host)
