// The CPU or one GPU: a back end and its memory pool. Devices last as long as the process.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "matrix/pool.h"

namespace lumat {

class Device {
 public:
  Device(Backend& backend, const std::string& name);

  static Device& cpu();
  // "cpu", "cuda", "cuda:N" or "auto".
  static Device& named(std::string_view name);
  // The CPU, then every GPU.
  static std::vector<Device*> all();
  // The same, but without loading CUDA if nothing has asked for a GPU yet.
  static std::vector<Device*> opened();

  // Makes "cuda" stand for this GPU, and "auto" try it first. The count goes round.
  static void prefer_gpu(std::size_t number);
  static void empty_caches();

  const std::string& name() const { return name_; }
  bool is_cpu() const { return is_cpu_; }

  // These three are errors on a GPU that was opened before a fork.
  Pool& pool();
  Backend& backend();
  const Kernels& kernels(DType dtype) { return backend().enter(pool_)[dtype]; }

  void release(void* block, Index bytes) noexcept;

 private:
  void check_usable() const;

  Backend& backend_;
  std::string name_;
  bool is_cpu_;
  Pool pool_;
};

}  // namespace lumat
