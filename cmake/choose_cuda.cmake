# Sets LUMAT_CUDA_CHOICE to on, off or host.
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
  # Machine code for Turing to Hopper, and PTX that the driver compiles for later cards.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES "75-real;80-real;90" CACHE STRING "CUDA architectures")
  endif()
  enable_language(CUDA)
  # Debian 12's CMake, 3.25.1, is one release too old to know these.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
message(STATUS "lumat: CUDA back end: ${LUMAT_CUDA_CHOICE}")
