#include "matrix/device.h"

#include <pthread.h>

#include <charconv>

#include "kernels/cpu/runtime/backend.h"
#include "kernels/cpu/runtime/memory.h"
#include "kernels/error.h"
#include "matrix/cuda_library.h"

namespace lumat {
namespace {

struct Gpus {
  std::vector<Device*> devices;
  std::string why_none;
};

std::atomic<std::size_t> preferred_gpu = 0;
std::atomic<bool> gpus_opened = false;
std::atomic<bool> forked_after_gpus_opened = false;

const Gpus* open_gpus() {
  Device::cpu();  // which watches for forks
  auto* opened = new Gpus;
  try {
    for (Backend* backend : load_cuda_backends()) {
      opened->devices.push_back(new Device(*backend, join("cuda:", opened->devices.size())));
    }
    gpus_opened = true;
  } catch (const Error& error) {
    opened->why_none = error.what();
  }
  return opened;
}

const Gpus& gpus() {
  static const Gpus* const opened = open_gpus();
  return *opened;
}

Device* open_cpu() {
  auto* cpu = new Device(cpu::backend(), "cpu");
  // Another thread may be inside the pool when this one forks.
  pthread_atfork([] { Device::cpu().pool().mutex().lock(); },
                 [] { Device::cpu().pool().mutex().unlock(); },
                 [] {
                   Device::cpu().pool().mutex().unlock();
                   forked_after_gpus_opened = gpus_opened.load();
                 });
  return cpu;
}

// Throws if the GPU is taken, full or too old.
Device& started(Device& gpu) {
  gpu.kernels(DType::float32);
  return gpu;
}

Device& first_working_gpu_or_cpu() {
  const std::vector<Device*>& devices = gpus().devices;
  for (std::size_t k = 0; k < devices.size(); ++k) {
    try {
      return started(*devices[(preferred_gpu + k) % devices.size()]);
    } catch (const Error&) {
      continue;
    }
  }
  return Device::cpu();
}

std::size_t gpu_number(std::string_view name) {
  if (name == "cuda") return gpus().devices.empty() ? 0 : preferred_gpu % gpus().devices.size();
  constexpr std::string_view kPrefix = "cuda:";
  if (name.starts_with(kPrefix)) {
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), number);
    if (error == std::errc() && end == name.end()) return number;
  }
  fail(R"(device must be "cpu", "cuda", "cuda:N" or "auto", got ")", name, "\"");
}

}  // namespace

Device::Device(Backend& backend, const std::string& name)
    : backend_(backend), name_(name), is_cpu_(name == "cpu"), pool_(backend, name, is_cpu_) {}

Device& Device::cpu() {
  static Device* const device = open_cpu();
  return *device;
}

Device& Device::named(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "auto") return kCudaIsStandIn ? cpu() : first_working_gpu_or_cpu();
  const std::size_t number = gpu_number(name);
  const Gpus& found = gpus();
  if (found.devices.empty()) fail("device \"", name, "\" is not available: ", found.why_none);
  if (number >= found.devices.size()) {
    fail("device \"", name, "\" does not exist: the last GPU is ", found.devices.back()->name());
  }
  return started(*found.devices[number]);
}

std::vector<Device*> Device::all() {
  gpus();
  return opened();
}

std::vector<Device*> Device::opened() {
  std::vector<Device*> devices{&cpu()};
  if (gpus_opened && !forked_after_gpus_opened) {
    devices.insert(devices.end(), gpus().devices.begin(), gpus().devices.end());
  }
  return devices;
}

void Device::prefer_gpu(std::size_t number) { preferred_gpu = number; }

void Device::empty_caches() {
  for (Device* device : opened()) device->pool().empty_cache();
  cpu::trim_heap();
}

// In a forked child, a GPU's pool may be locked for ever by a thread that was left behind.
void Device::release(void* block, Index bytes) noexcept {
  if (is_cpu_ || !forked_after_gpus_opened) pool_.release(block, bytes);
}

void Device::check_usable() const {
  if (is_cpu_ || !forked_after_gpus_opened) return;
  fail(name_, " cannot be used in a process that was forked after its parent had opened the GPU; ",
       "fork first, and use the GPU only in the children");
}

Pool& Device::pool() {
  check_usable();
  return pool_;
}

Backend& Device::backend() {
  check_usable();
  return backend_;
}

}  // namespace lumat
