# Sets LUMAT_CUDA_CHOICE to on, off or host, and LUMAT_CUDA_CODE and LUMAT_TENSOR_CODE to nvcc's
# options for the cards, of all kernels and of those for tensor cores.

# The cards to make machine code for, which saves the driver's compiling at first use: the visible
# GPUs, or in a portable build without one, the common cards.
function(find_wanted_cards result)
  find_program(LUMAT_GPU_QUERY __nvcc_device_query HINTS ${CUDAToolkit_BIN_DIR})
  execute_process(COMMAND ${LUMAT_GPU_QUERY} OUTPUT_VARIABLE visible RESULT_VARIABLE status
                  ERROR_QUIET)
  if(status EQUAL 0)
    string(REGEX MATCHALL "[0-9]+" wanted "${visible}")
  elseif(NOT LUMAT_NATIVE)
    # Code for sm_80 also runs on GeForce 30 and 40 cards.
    set(wanted 75 80 90 100 120)
  endif()
  set(${result} ${wanted} PARENT_SCOPE)
endfunction()

# PTX for any card from `oldest` on, and machine code for the cards that follow. That is all made
# from the one PTX, so that nvcc compiles each source once.
function(choose_cuda_code result oldest)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  set(code compute_${oldest})
  foreach(architecture IN LISTS ARGN)
    if(architecture GREATER_EQUAL oldest AND known MATCHES "sm_${architecture}\n")
      list(APPEND code sm_${architecture})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES code)
  list(JOIN code "," code)
  set(${result} "--generate-code=arch=compute_${oldest},code=[${code}]" PARENT_SCOPE)
  message(STATUS "lumat: CUDA code: ${code}")
endfunction()

set(LUMAT_CUDA_CHOICE ${LUMAT_CUDA})
string(TOLOWER "${LUMAT_CUDA_CHOICE}" LUMAT_CUDA_CHOICE)
if(NOT LUMAT_CUDA_CHOICE MATCHES "^(auto|on|off|host)$")
  message(FATAL_ERROR "LUMAT_CUDA is '${LUMAT_CUDA}', but must be auto, on, off or host")
endif()

if(LUMAT_CUDA_CHOICE STREQUAL auto)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cublas
     AND TARGET CUDA::nvrtc)
    set(LUMAT_CUDA_CHOICE on)
  else()
    set(LUMAT_CUDA_CHOICE off)
  endif()
endif()

if(LUMAT_CUDA_CHOICE STREQUAL on)
  find_package(CUDAToolkit 12 REQUIRED)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "CUDA architectures, or OFF to let lumat choose")
  endif()
  enable_language(CUDA)
  # Debian 12's CMake, 3.25.1, is one release too old to know these.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  if(CMAKE_CUDA_ARCHITECTURES)
    string(REGEX MATCHALL "[0-9]+" cards "80;${CMAKE_CUDA_ARCHITECTURES}")
  else()
    find_wanted_cards(cards)
    choose_cuda_code(LUMAT_CUDA_CODE 75 ${cards})
  endif()
  choose_cuda_code(LUMAT_TENSOR_CODE 80 ${cards})
endif()
message(STATUS "lumat: CUDA back end: ${LUMAT_CUDA_CHOICE}")
