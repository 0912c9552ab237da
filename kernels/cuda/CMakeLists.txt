file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE families CONFIGURE_DEPENDS *.cu)
list(FILTER families EXCLUDE REGEX "/(map|probe|tensor_attention)\\.cu$")
if(LUMAT_UNITY)
  join_families(families cu)
endif()
set(kernel_sources ${families} elementwise/map.cu runtime/probe.cu)
# These need sm_80, so they have their own choice of cards.
set(tensor_sources attention/tensor_attention.cu)
add_library(lumat_tensor_cores OBJECT ${tensor_sources})
add_library(lumat_cuda MODULE ${host_sources} ${kernel_sources} $<TARGET_OBJECTS:lumat_tensor_cores>)
include(fused/embed_headers.cmake)
set_target_properties(lumat_cuda PROPERTIES OUTPUT_NAME cuda PREFIX "")
target_include_directories(lumat_cuda SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
install(TARGETS lumat_cuda DESTINATION ${LUMAT_LIB_DIR}/lumat)

if(LUMAT_CUDA_CHOICE STREQUAL host)
  set_source_files_properties(${kernel_sources} ${tensor_sources} PROPERTIES LANGUAGE CXX)
  target_link_libraries(lumat_tensor_cores PRIVATE cuda_on_host)
  target_link_libraries(lumat_cuda PRIVATE cuda_on_host)
else()
  set_target_properties(lumat_cuda lumat_tensor_cores PROPERTIES CUDA_STANDARD 20
                                                                 CUDA_VISIBILITY_PRESET hidden)
  set_target_properties(lumat_tensor_cores PROPERTIES CUDA_ARCHITECTURES OFF)
  target_link_libraries(lumat_cuda PRIVATE CUDA::cudart_static CUDA::cublas CUDA::nvrtc)
  set(nvcc_options --ptxas-options=--warn-on-spills)
  if(LUMAT_STRICT)
    list(APPEND nvcc_options --Werror=all-warnings)
  endif()
  target_compile_options(lumat_cuda PRIVATE
                         "$<$<COMPILE_LANGUAGE:CUDA>:${LUMAT_CUDA_CODE};${nvcc_options}>")
  target_compile_options(lumat_tensor_cores PRIVATE ${LUMAT_TENSOR_CODE} ${nvcc_options})
  # map.cu is exempt: CUDA's sin and cos reduce huge arguments in a local array, which other
  # arguments never touch.
  set_property(SOURCE ${families} ${tensor_sources} runtime/probe.cu
               PROPERTY COMPILE_OPTIONS --ptxas-options=--warn-on-local-memory-usage)
endif()
