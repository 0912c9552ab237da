// What specs see of the stand-in, through probe.lua: counts of its calls, and failures on demand.
#pragma once

#include <atomic>

namespace cuda_on_host {

struct Counter {
  std::atomic<int> count;
  // The calls that bring the count to these, and those between, fail.
  int first_failing;
  int last_failing;

  // Counts a call.
  bool next_fails() {
    const int number = ++count;
    return number >= first_failing && number <= last_failing;
  }
};

struct Probe {
  Counter launches;     // of kernels, products and CUB's sorts
  Counter allocations;  // of device and pinned memory, and what loading a kernel or cuBLAS takes
  Counter uploads;      // that do not wait
  Counter waits;        // synchronizations and blocking copies
  // Multiplications in cuBLAS: of bfloat16 with the best alignment for tensor cores, and the rest.
  double aligned_tensor_terms;
  double other_terms;
};

}  // namespace cuda_on_host

extern "C" __attribute__((visibility("default"))) cuda_on_host::Probe cuda_on_host_probe;

// Makes each kernel's next use a first one.
extern "C" __attribute__((visibility("default"))) void cuda_on_host_unload_kernels();
