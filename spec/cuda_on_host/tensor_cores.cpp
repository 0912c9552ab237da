// The fragments of include/mma.h.
#include <mma.h>

#include "spec/cuda_on_host/device_memory.h"
#include "spec/cuda_on_host/scheduler.h"

namespace cuda_on_host {

// An odd multiplier permutes the 256 places.
int place_of(int use, int element) {
  constexpr int kMultipliers[] = {37, 101, 203};
  return ((thread_number() % 32 * kElementsOfLane + element) * kMultipliers[use] + 77) % 256;
}

void check_fragment_memory(const void* address, unsigned stride) {
  if (!has_bfloat16()) fault("a kernel for tensor cores runs on a card without bfloat16");
  if (reinterpret_cast<std::uintptr_t>(address) % 32 != 0)
    fault("a fragment's address is not a multiple of 32 bytes");
  if (stride < 16 || stride % 8 != 0)
    fault("a fragment's stride is too short, or no multiple of 8 elements");
}

void multiply_fragments(float* result, const float* a, const float* b, const float* addend) {
  // A warp finishes this before another starts it.
  static float left[256];
  static float right[256];
  for (int element = 0; element < kElementsOfLane; ++element) {
    left[place_of(nvcuda::wmma::matrix_a::value, element)] = a[element];
    right[place_of(nvcuda::wmma::matrix_b::value, element)] = b[element];
  }
  __syncwarp();
  for (int element = 0; element < kElementsOfLane; ++element) {
    const int place = place_of(nvcuda::wmma::accumulator::value, element);
    float sum = addend[element];
    for (int k = 0; k < 16; ++k) sum += left[place / 16 * 16 + k] * right[k * 16 + place % 16];
    result[element] = sum;
  }
  __syncwarp();
}

}  // namespace cuda_on_host
