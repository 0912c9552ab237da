// A program with one planted mistake, chosen by its argument, for the stand-in to catch.
#include <mma.h>

#include <cstdio>
#include <map>
#include <string>

#include "kernels/cuda/simd/pack.cuh"

namespace {

using lumat::cuda::shared_array;

constexpr unsigned kThreads = 64;
constexpr unsigned kAllLanes = 0xffffffff;

__global__ void reverse(float* data, bool with_barrier) {
  shared_array<float>()[threadIdx.x] = static_cast<float>(threadIdx.x);
  if (with_barrier) __syncthreads();
  data[threadIdx.x] = shared_array<float>()[kThreads - 1 - threadIdx.x];
}

__global__ void last_block_wins(float* data) { data[0] = static_cast<float>(blockIdx.x); }
__global__ void write_at(float* data, int position) { data[position] = 1; }
__global__ void write_shared_at(int position) { shared_array<float>()[position] = 1; }

__global__ void load_pack(float* data) {
  data[0] = lumat::cuda::Pack<float, 4>::load(data).values[1];
}

__global__ void skip_barrier() {
  if (threadIdx.x != 5) __syncthreads();
}

__global__ void shuffle_without_a_lane(float* data) {
  if (threadIdx.x != 5) data[0] = __shfl_xor_sync(kAllLanes, 1.0F, 1);
}

// Takes a fragment's first element in the first lane to be the matrix's first, as on real cards.
__global__ void assume_layout(float* data, int offset, int stride) {
  using namespace nvcuda::wmma;
  float* matrix = shared_array<float>();
  for (unsigned k = threadIdx.x; k < 512; k += blockDim.x) matrix[k] = k == 0 ? 1 : 2;
  __syncwarp();
  fragment<accumulator, 16, 16, 16, float> sums;
  load_matrix_sync(sums, matrix + offset, stride, mem_row_major);
  if (threadIdx.x == 0) data[0] = sums.x[0];
}

template <class... Parameters, class... Arguments>
void run(cudaLaunchConfig_t config, void (*kernel)(Parameters...), Arguments... arguments) {
  std::printf("%s\n", cudaGetErrorString(cudaLaunchKernelEx(&config, kernel, arguments...)));
}

}  // namespace

// Prints the launch's status, then the first element.
int main(int, char** arguments) {
  float* data = nullptr;
  cudaMalloc(reinterpret_cast<void**>(&data), kThreads * sizeof(float));
  float on_host = 0;
  const cudaLaunchConfig_t usual{3, kThreads, kThreads * sizeof(float)};
  const cudaLaunchConfig_t one_warp{1, 32, 512 * sizeof(float)};
  const std::map<std::string, std::function<void()>> mistakes{
      {"none", [&] { run(usual, reverse, data, true); }},
      {"missing barrier", [&] { run(usual, reverse, data, false); }},
      {"order of blocks", [&] { run(usual, last_block_wins, data); }},
      {"unwritten memory", [] {}},
      {"out of bounds", [&] { run(usual, write_at, data, kThreads); }},
      {"out of shared bounds", [&] { run(usual, write_shared_at, kThreads); }},
      {"misaligned load", [&] { run(usual, load_pack, data + 1); }},
      {"skipped barrier", [&] { run(usual, skip_barrier); }},
      {"absent lane", [&] { run(usual, shuffle_without_a_lane, data); }},
      {"host pointer", [&] { run(usual, write_at, &on_host, 0); }},
      {"fragment layout", [&] { run(one_warp, assume_layout, data, 0, 16); }},
      {"fragment address", [&] { run(one_warp, assume_layout, data, 4, 16); }},
      {"fragment stride", [&] { run(one_warp, assume_layout, data, 0, 20); }},
      {"host access", [&] { data[0] = 1; }},
      {"tall grid",
       [&] {
         run({{1, 65536}, 1, 0}, write_at, data, 0);
       }},
      {"large block",
       [&] {
         run({1, {64, 32}, 0}, write_at, data, 0);
       }},
      {"no opt-in",
       [&] {
         run({1, 1, 50000}, write_at, data, 0);
       }},
  };
  mistakes.at(arguments[1])();
  cudaMemcpy(&on_host, data, sizeof on_host, cudaMemcpyDeviceToHost);
  std::printf("first: %g\n", std::abs(on_host));
}
