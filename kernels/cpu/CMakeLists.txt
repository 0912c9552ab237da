file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(LUMAT_UNITY)
  join_families(sources cpp)
endif()
add_library(lumat_cpu OBJECT ${sources})
target_include_directories(lumat_cpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(lumat_cpu SYSTEM PRIVATE ${CBLAS_INCLUDE_DIR} ${RANDOM123_INCLUDE_DIR})
target_link_libraries(lumat_cpu PRIVATE hwy::hwy hwy::hwy_contrib OpenMP::OpenMP_CXX
                                        ${CBLAS_LIBRARY})
# These change no result; they let loops with roots and selections vectorize.
target_compile_options(lumat_cpu PRIVATE -fno-math-errno -fno-trapping-math)
# Only mul_add fuses, so an element rounds the same in a loop's body as in its remainder.
target_compile_options(lumat_cpu PRIVATE -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Or GCC notes, at each pair of vectors, that its version 10 changed how they are passed.
  target_compile_options(lumat_cpu PRIVATE -Wno-psabi)
endif()

# Each instruction set costs build time, so these are all: AVX-512, AVX2, SSE4, NEON and the
# fallback. Sanitizers make the build so much slower that they get one besides the fallback.
set(targets HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)
if(NOT LUMAT_SANITIZE)
  string(APPEND targets |HWY_AVX3|HWY_SSE4)
endif()
target_compile_definitions(lumat_cpu PRIVATE "HWY_DISABLED_TARGETS=(~(${targets}))")
if(LUMAT_NATIVE)
  target_compile_definitions(lumat_cpu PRIVATE HWY_COMPILE_ONLY_STATIC)
  # Tuning stays generic, so that the code is the portable build's for this instruction set.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # It also goes without prefetchw, which slows elementwise kernels on AMD's Zen.
    target_compile_options(lumat_cpu PRIVATE -march=native -mtune=generic -mno-prfchw)
  else()
    target_compile_options(lumat_cpu PRIVATE -mcpu=native)
  endif()
endif()

if(LUMAT_EMULATED)
  target_compile_definitions(lumat_cpu PRIVATE LUMAT_EMULATED)
endif()

if(LUMAT_SANITIZE)
  # Watching scopes and alignment keeps every vector in memory, which triples the build time.
  target_compile_options(lumat_cpu PRIVATE -fno-sanitize-address-use-after-scope
                                           -fno-sanitize=alignment)
endif()
