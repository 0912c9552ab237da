find_library(BOOST_CONTEXT_LIBRARY boost_context REQUIRED)

add_library(cuda_on_host STATIC copies.cpp cublas.cpp device_memory.cpp driver.cpp nvrtc.cpp
                                runtime.cpp scheduler.cpp tensor_cores.cpp)
target_include_directories(cuda_on_host PUBLIC include)
target_link_libraries(cuda_on_host PRIVATE ${BOOST_CONTEXT_LIBRARY})
# A load that a kernel's own bounds check guards looks uninitialized to GCC.
target_compile_options(cuda_on_host PUBLIC -Wno-maybe-uninitialized)
# Kernels read the same memory as elements and as packs, which nvcc allows.
target_compile_options(cuda_on_host PUBLIC -fno-strict-aliasing)
# At -O3, GCC 12 gives both branches of load_anywhere an aligned load.
target_compile_options(cuda_on_host INTERFACE -O1)
if(LUMAT_SANITIZE)
  # AddressSanitizer does not know the fibers' stacks. The scheduler is most of the run time, and
  # is not what is being tested.
  target_compile_options(cuda_on_host INTERFACE --param=asan-stack=0)
  target_compile_options(cuda_on_host PRIVATE -O2 --param=asan-stack=0
                         --param=asan-instrument-reads=0 --param=asan-instrument-writes=0
                         -fno-sanitize=alignment,bounds)
endif()

# Kernels that are compiled at run time go to the host compiler too. Without optimization and with
# a precompiled header, one takes a fraction of a second.
set(kernel_flags -std=c++20 -fPIC -ffp-contract=off -fno-exceptions -w -D__CUDACC_RTC__)
# At -O3, GCC 12 gives both branches of load_anywhere an aligned load.
target_compile_options(cuda_on_host INTERFACE -O1)
if(LUMAT_SANITIZE)
  list(APPEND kernel_flags -fsanitize=address,alignment,bounds -fno-sanitize-recover=all
       --param=asan-stack=0 --param=asan-globals=0)
endif()
list(JOIN kernel_flags " " kernel_flags_text)
set(precompiled ${CMAKE_CURRENT_BINARY_DIR}/compiled_on_host.h)
configure_file(include/compiled_on_host.h ${precompiled} COPYONLY)
configure_file(compile.sh.in compile.sh @ONLY)
add_custom_command(
  OUTPUT ${precompiled}.gch
  COMMAND ${CMAKE_CXX_COMPILER} ${kernel_flags} -I ${CMAKE_CURRENT_SOURCE_DIR}/include -x c++-header
          ${precompiled} -o ${precompiled}.gch
  DEPENDS ${precompiled} include/cuda_runtime.h)
target_sources(cuda_on_host PRIVATE ${precompiled}.gch)
set_property(SOURCE nvrtc.cpp PROPERTY COMPILE_DEFINITIONS
                                       LUMAT_COMPILE_SCRIPT="${CMAKE_CURRENT_BINARY_DIR}/compile.sh")

add_executable(faulty_kernels faulty_kernels.cpp)
target_link_libraries(faulty_kernels PRIVATE cuda_on_host)
