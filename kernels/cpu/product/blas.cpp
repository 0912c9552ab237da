#include "kernels/cpu/product/blas.h"

#include "kernels/cpu/runtime/threads.h"

// Null with another BLAS.
extern "C" {
__attribute__((weak)) char* openblas_get_config();
__attribute__((weak)) char* openblas_get_corename();
__attribute__((weak)) int openblas_get_parallel();
__attribute__((weak)) int openblas_get_num_threads();
__attribute__((weak)) void openblas_set_num_threads(int count);
__attribute__((weak)) int blas_thread_shutdown_();  // NOLINT(readability-identifier-naming)
}

namespace lumat::cpu {
namespace {

bool is_pthreads_openblas() {
  constexpr int kPthreads = 1;
  return openblas_get_parallel != nullptr && openblas_get_parallel() == kPthreads;
}

}  // namespace

std::string blas_description() {
  return openblas_get_config == nullptr ? "not OpenBLAS" : openblas_get_config();
}

bool blas_knows_processor() {
  return openblas_get_corename == nullptr ||
         std::string_view(openblas_get_corename()) != "Prescott";
}

// An OpenMP build goes by the calling thread's count. A pthreads build has one count for the whole
// process, which stays at 1 because another thread may be in a product.
SerialBlas::SerialBlas() : thread_count_before_(thread_count()) {
  set_thread_count(1);
  if (is_pthreads_openblas() && openblas_get_num_threads() > 1) openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() { set_thread_count(thread_count_before_); }

void dismiss_blas_threads() {
  if (!is_pthreads_openblas()) return;
  const SerialBlas serial;  // or the next call would start them again
  blas_thread_shutdown_();
}

}  // namespace lumat::cpu
