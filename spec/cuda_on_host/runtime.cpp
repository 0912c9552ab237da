// The runtime's calls, with the device's limits.
#include <sys/mman.h>

#include <climits>
#include <map>
#include <set>
#include <utility>

#include "spec/cuda_on_host/device_memory.h"
#include "spec/cuda_on_host/probe.h"
#include "spec/cuda_on_host/scheduler.h"

namespace cuda_on_host {
namespace {

constexpr std::size_t kSharedWithoutOptIn = std::size_t{48} << 10;
constexpr std::size_t kMaxParameterBytes = 4096;
// The compute capabilities of an H100 and of a T4.
constexpr int kCapabilities[kDeviceCount][2] = {{9, 0}, {7, 5}};

thread_local int chosen_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

// By device and kernel.
auto& shared_allowances = *new std::map<std::pair<int, const void*>, std::size_t>;
auto& loaded_kernels = *new std::set<std::pair<int, const void*>>;

bool fits(dim3 size, dim3 most) {
  return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

// No size or count is both this large and, by chance, an address in use.
bool is_mapped_address(std::uintptr_t word) {
  constexpr std::uintptr_t kPage = 4096;
  if (word < std::uintptr_t{1} << 46 || word >= std::uintptr_t{1} << 48) return false;
  unsigned char resident = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return mincore(reinterpret_cast<void*>(word / kPage * kPage), 1, &resident) == 0;
}

}  // namespace

int current_device() { return chosen_device; }
bool has_bfloat16() { return kCapabilities[chosen_device][0] >= 8; }
cudaError_t failure(cudaError_t status) { return last_error = status; }

// As CUDA does by default, at a kernel's first use. That takes memory.
cudaError_t load(const void* kernel) {
  const DeviceAccess access;
  if (loaded_kernels.contains({chosen_device, kernel})) return cudaSuccess;
  if (cuda_on_host_probe.allocations.next_fails()) return failure(cudaErrorMemoryAllocation);
  loaded_kernels.insert({chosen_device, kernel});
  return cudaSuccess;
}

cudaError_t allow_shared_memory(const void* kernel, int bytes) {
  if (std::cmp_greater(bytes, kMaxSharedBytes)) return failure(cudaErrorInvalidValue);
  const DeviceAccess access;
  shared_allowances[{chosen_device, kernel}] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::span<const std::uintptr_t> parameter_words,
                   const std::function<void()>& thread_body) {
  const dim3 block = config.blockDim;
  if (!fits(config.gridDim, {INT_MAX, 65535, 65535}) || !fits(block, {1024, 1024, 64}) ||
      block.x * block.y * block.z > kMaxThreadsPerBlock) {
    return failure(cudaErrorInvalidConfiguration);
  }
  if (cuda_on_host_probe.launches.next_fails()) return failure(cudaErrorLaunchOutOfResources);
  const DeviceAccess access;
  const auto allowance =
      shared_allowances.try_emplace({chosen_device, kernel}, kSharedWithoutOptIn);
  if (config.dynamicSmemBytes > allowance.first->second ||
      parameter_words.size_bytes() > kMaxParameterBytes) {
    return failure(cudaErrorInvalidValue);
  }
  for (const std::uintptr_t word : parameter_words) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (!access.is_on_device(reinterpret_cast<void*>(word)) && is_mapped_address(word)) {
      fault("a kernel is given a pointer that is not to its device's memory");
    }
  }
  run_grid(config, thread_body);
  return cudaSuccess;
}

}  // namespace cuda_on_host

using cuda_on_host::DeviceAccess;
using cuda_on_host::failure;

cuda_on_host::Probe cuda_on_host_probe;

void cuda_on_host_unload_kernels() {
  const DeviceAccess access;
  cuda_on_host::loaded_kernels.clear();
}

const char* cudaGetErrorString(cudaError_t status) {
  constexpr const char* kTexts[] = {"no error",
                                    "invalid argument",
                                    "out of memory",
                                    "invalid configuration argument",
                                    "invalid device ordinal",
                                    "too many resources requested for launch"};
  return kTexts[status];
}

cudaError_t cudaGetLastError() { return std::exchange(cuda_on_host::last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 13000;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = cuda_on_host::kDeviceCount;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= cuda_on_host::kDeviceCount) return failure(cudaErrorInvalidDevice);
  cuda_on_host::chosen_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const auto [major, minor] = cuda_on_host::kCapabilities[device];
  const int values[] = {cuda_on_host::kMaxSharedBytes, major, minor};
  *value = values[attribute];
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const auto [major, minor] = cuda_on_host::kCapabilities[device];
  *properties = {"CUDA stand-in", std::size_t{16} << 30, major, minor};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, std::size_t bytes) {
  const bool fails = cuda_on_host_probe.allocations.next_fails();
  *block = fails ? nullptr : DeviceAccess().allocate(bytes);
  return *block != nullptr ? cudaSuccess : failure(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* block) {
  if (!DeviceAccess().release(block)) cuda_on_host::fault("cudaFree of what is not allocated");
  return cudaSuccess;
}
