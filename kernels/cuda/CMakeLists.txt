set(kernel_sources
    column_reductions.cu
    cross_entropy.cu
    cumsum.cu
    fused.cu
    layer_norm.cu
    map.cu
    random.cu
    rearrange.cu
    row_reductions.cu
    softmax.cu
    sort.cu
    updates.cu)
add_library(lumat_cuda MODULE backend.cpp compiled_kernel.cpp compiler.cpp fused_source.cpp
                              nvrtc.cpp product.cpp staging.cpp ${kernel_sources})
include(embed_headers.cmake)
set_target_properties(lumat_cuda PROPERTIES OUTPUT_NAME cuda PREFIX "")
target_include_directories(lumat_cuda SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
install(TARGETS lumat_cuda DESTINATION ${LUMAT_LIB_DIR}/lumat)

if(LUMAT_CUDA_CHOICE STREQUAL host)
  set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
  target_link_libraries(lumat_cuda PRIVATE cuda_on_host)
else()
  set_target_properties(lumat_cuda PROPERTIES CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(lumat_cuda PRIVATE CUDA::cudart_static CUDA::cublas CUDA::nvrtc)
  set(nvcc_options --ptxas-options=--warn-on-spills,--warn-on-local-memory-usage)
  if(LUMAT_STRICT)
    list(APPEND nvcc_options --Werror=all-warnings)
  endif()
  target_compile_options(lumat_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
endif()
