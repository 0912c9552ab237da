// libzip, which only .npz files need, so it is loaded at their first use.
#pragma once

#include <zip.h>

#include "matrix/io/optional_library.h"

namespace lumat::io {

struct Libzip {
  // The same interface has the number 4 in Debian 12 and Ubuntu 24.04, and 5 elsewhere.
  OptionalLibrary library{{"libzip.so.5", "libzip.so.4"},
                          ".npz files need libzip; install the package libzip-dev"};
  LUMAT_IMPORT(zip_close);
  LUMAT_IMPORT(zip_discard);
  LUMAT_IMPORT(zip_error_fini);
  LUMAT_IMPORT(zip_error_strerror);
  LUMAT_IMPORT(zip_fclose);
  LUMAT_IMPORT(zip_file_add);
  LUMAT_IMPORT(zip_file_get_error);
  LUMAT_IMPORT(zip_fopen_index);
  LUMAT_IMPORT(zip_fread);
  LUMAT_IMPORT(zip_get_error);
  LUMAT_IMPORT(zip_get_num_entries);
  LUMAT_IMPORT(zip_open_from_source);
  LUMAT_IMPORT(zip_set_file_compression);
  LUMAT_IMPORT(zip_source_buffer_fragment);
  LUMAT_IMPORT(zip_source_free);
  LUMAT_IMPORT(zip_source_function_create);
  LUMAT_IMPORT(zip_stat_index);
};

// Fails with the name of the package if the library is missing.
inline const Libzip& libzip() {
  static const Libzip kFunctions;
  return kFunctions;
}

}  // namespace lumat::io
