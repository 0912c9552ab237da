// libzip, which only .npz files need, so it is loaded at their first use.
#pragma once

#include <zip.h>

namespace lumat::io {

#define LUMAT_LIBZIP_FUNCTIONS(X) \
  X(zip_close)                    \
  X(zip_discard)                  \
  X(zip_error_fini)               \
  X(zip_error_strerror)           \
  X(zip_fclose)                   \
  X(zip_file_add)                 \
  X(zip_file_get_error)           \
  X(zip_fopen_index)              \
  X(zip_fread)                    \
  X(zip_get_error)                \
  X(zip_get_num_entries)          \
  X(zip_open_from_source)         \
  X(zip_set_file_compression)     \
  X(zip_source_buffer_fragment)   \
  X(zip_source_free)              \
  X(zip_source_function_create)   \
  X(zip_stat_index)

struct Libzip {
#define LUMAT_POINTER(name) decltype(&::name) name;
  LUMAT_LIBZIP_FUNCTIONS(LUMAT_POINTER)
#undef LUMAT_POINTER
};

// Fails with the name of the package if the library is missing.
const Libzip& libzip();

}  // namespace lumat::io
