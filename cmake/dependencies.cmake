find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(hwy 1.0 REQUIRED CONFIG)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
# Only its header: the library is loaded at the first use of an .npz.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(LUAJIT_INCLUDE_DIR luajit.h PATH_SUFFIXES luajit-2.1 REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

# OpenBLAS's OpenMP build starts no threads as it loads. Debian keeps it in a folder of its own.
find_library(CBLAS_LIBRARY NAMES openblas cblas PATH_SUFFIXES openblas-openmp REQUIRED)
find_path(CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas-openmp openblas REQUIRED)
