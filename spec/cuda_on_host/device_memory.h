// Device memory: a mapping for each device that is inaccessible but while the device works, so that
// host code that touches it crashes, as does a kernel that touches another device's.
#pragma once

#include <cuda_runtime.h>

#include <initializer_list>
#include <mutex>

namespace cuda_on_host {

inline constexpr int kDeviceCount = 2;

// The calling thread's.
int current_device();
bool has_bfloat16();  // the current device

// Makes the status the calling thread's last error, and returns it.
cudaError_t failure(cudaError_t status);

// Ends the process with a message: what a device would answer with a ruined context, a hang or
// silent nonsense.
[[noreturn]] void fault(const char* problem);

// Opens the current device's memory for a scope, and keeps other threads out.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();

  bool is_on_device(const void* address) const;
  void check_on_device(std::initializer_list<const void*> addresses) const;

  // Null if there is no room. The block is filled with NaN.
  void* allocate(std::size_t bytes) const;
  bool release(void* block) const;

 private:
  std::lock_guard<std::mutex> lock_;
  struct Arena& arena_;
};

}  // namespace cuda_on_host
