// The BLAS library as a whole. lumat spreads products over its own threads, so BLAS needs none.
#pragma once

#include <string>

namespace lumat::cpu {

// OpenBLAS's version and configuration.
std::string blas_description();

// OpenBLAS falls back on SSE3 for a processor that is newer than itself, at a quarter of the speed.
bool blas_knows_processor();

// Keeps the calls of BLAS within a scope on the calling thread. OpenBLAS's own threads share
// buffers among all its callers, and wait for each other even when the system does not run them.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

 private:
  int thread_count_before_;
};

// Ends the threads that a pthreads OpenBLAS starts as it loads. No call may be using them.
void dismiss_blas_threads();

}  // namespace lumat::cpu
