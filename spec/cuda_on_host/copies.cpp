// Copies and waits. Each copy is made at once, but the source of an asynchronous one must stay as
// it is until the host has waited, since a GPU may read it as late as that.
#include <algorithm>
#include <deque>
#include <string>

#include "spec/cuda_on_host/device_memory.h"
#include "spec/cuda_on_host/probe.h"

struct CUevent_st {  // NOLINT(readability-identifier-naming)
  int device;
  std::size_t copies_before;
};

namespace cuda_on_host {
namespace {

struct Copy {
  const char* source;
  std::string content;
};

struct Stream {
  std::deque<Copy> pending;
  std::size_t finished = 0;

  std::size_t queued() const { return finished + pending.size(); }

  void finish(std::size_t count) {
    ++cuda_on_host_probe.waits.count;
    for (; finished < count; ++finished, pending.pop_front()) {
      const auto& [source, content] = pending.front();
      if (content == std::string_view(source, content.size())) continue;
      fault("the source of an asynchronous copy was changed before the host had waited for it");
    }
  }
};

// A DeviceAccess guards both.
auto& pinned_blocks = *new std::vector<std::span<const char>>;
Stream& stream_of(int device) {
  static auto* const streams = new Stream[kDeviceCount];
  return streams[device];
}

bool is_pinned(const char* first, std::size_t bytes) {
  return std::any_of(pinned_blocks.begin(), pinned_blocks.end(), [&](std::span<const char> block) {
    return first >= block.data() && first + bytes <= block.data() + block.size();
  });
}

cudaError_t copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  const DeviceAccess access;
  const bool uploads = kind == cudaMemcpyHostToDevice;
  if (access.is_on_device(to) != uploads || access.is_on_device(from) == uploads) {
    return failure(cudaErrorInvalidValue);
  }
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

}  // namespace
}  // namespace cuda_on_host

using namespace cuda_on_host;

cudaError_t cudaMallocHost(void** block, std::size_t bytes) {
  if (cuda_on_host_probe.allocations.next_fails()) return failure(cudaErrorMemoryAllocation);
  const DeviceAccess access;
  *block = std::memset(new char[bytes], 0xff, bytes);
  pinned_blocks.emplace_back(static_cast<const char*>(*block), bytes);
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const DeviceAccess access;
  Stream& stream = stream_of(current_device());
  stream.finish(stream.queued());
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  cudaDeviceSynchronize();
  return copy(to, from, bytes, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  ++cuda_on_host_probe.uploads.count;
  const cudaError_t status = copy(to, from, bytes, kind);
  if (status != cudaSuccess) return status;
  const DeviceAccess access;
  const auto* source = static_cast<const char*>(from);
  if (!is_pinned(source, bytes)) fault("an asynchronous copy is not from pinned memory");
  stream_of(current_device()).pending.push_back({source, {source, bytes}});
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st{current_device(), 0};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event) {
  if (event->device != current_device()) return failure(cudaErrorInvalidValue);
  const DeviceAccess access;
  event->copies_before = stream_of(event->device).queued();
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const DeviceAccess access;
  stream_of(event->device).finish(event->copies_before);
  return cudaSuccess;
}
