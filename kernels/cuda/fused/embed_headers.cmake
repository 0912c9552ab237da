# Kernels written in Lua are compiled on the user's machine, where lumat's headers are not. So those
# that they include go into the library as text, under the names that they are included by.
set(own_headers
    common/elementwise/formulas.inc
    common/reduce/reducers.h
    cuda/elementwise/formulas.cuh
    cuda/fused/fused.cuh
    cuda/fused/fused_inputs.cuh
    cuda/fused/standard_library.cuh
    cuda/reduce/segments.cuh
    cuda/reduce/sinks.cuh
    cuda/reduce/slices.cuh
    cuda/simd/block.cuh
    cuda/simd/group.cuh
    cuda/simd/pack.cuh
    cuda/simd/walk.cuh
    dtype.h
    parameters.h
    view.h)
set(entries "")
foreach(header IN LISTS own_headers)
  set(path ${PROJECT_SOURCE_DIR}/kernels/${header})
  file(READ ${path} text)
  string(APPEND entries "{\"kernels/${header}\", R\"header(${text})header\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
foreach(header cmath cstddef cstdint cstring cuda_runtime.h limits type_traits)
  string(APPEND entries "{\"${header}\", R\"(#include \"kernels/cuda/fused/standard_library.cuh\")\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded_headers.inc CONTENT "@entries@" @ONLY)
target_include_directories(lumat_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
