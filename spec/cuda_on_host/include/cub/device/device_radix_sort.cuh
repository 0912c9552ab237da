// Stands in for CUB's radix sort: stable, and by the given bits alone.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "spec/cuda_on_host/device_memory.h"
#include "spec/cuda_on_host/probe.h"

// NOLINTBEGIN(readability-identifier-naming): CUB's own names
namespace cub {

template <class T>
struct DoubleBuffer {
  T* d_buffers[2];
  int selector = 0;

  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
};

struct DeviceRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void* scratch, std::size_t& scratch_bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, int count, int begin_bit, int end_bit) {
    constexpr int kKeyBits = 8 * sizeof(Key);
    constexpr std::size_t kScratchBytes = 1000;
    if (begin_bit < 0 || end_bit <= begin_bit || end_bit > kKeyBits) return cudaErrorInvalidValue;
    if (scratch == nullptr) {
      scratch_bytes = kScratchBytes;
      return cudaSuccess;
    }
    if (cuda_on_host_probe.launches.next_fails()) return cudaErrorLaunchOutOfResources;
    const cuda_on_host::DeviceAccess access;
    access.check_on_device({scratch, keys.Current(), values.Current()});
    std::memset(scratch, 0xff, kScratchBytes);

    std::vector<std::pair<Key, int>> order(count);
    for (int i = 0; i < count; ++i) {
      order[i] = {keys.Current()[i] << (kKeyBits - end_bit) >> (kKeyBits - end_bit + begin_bit), i};
    }
    std::sort(order.begin(), order.end());
    const auto permute = [&](auto& buffer) {
      const auto* from = buffer.Current();
      buffer.selector ^= 1;
      for (int i = 0; i < count; ++i) buffer.Current()[i] = from[order[i].second];
    };
    permute(keys);
    permute(values);
    return cudaSuccess;
  }
};

}  // namespace cub
// NOLINTEND(readability-identifier-naming)
