#include "kernels/cpu/runtime/backend.h"

#include <hwy/targets.h>
#include <omp.h>
#include <sys/utsname.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "kernels/cpu/product/bfloat16_tiles.h"
#include "kernels/cpu/runtime/extensions.h"
#include "kernels/cpu/runtime/memory.h"
#include "kernels/cpu/runtime/threads.h"
#include "kernels/error.h"

namespace lumat::cpu {
namespace {

// The best first: Highway gives better instruction sets lower bits.
std::vector<std::int64_t> usable_targets() {
  std::vector<std::int64_t> targets;
  for (std::int64_t left = hwy::SupportedTargets() & HWY_TARGETS; left != 0; left &= left - 1) {
    targets.push_back(left & -left);
  }
  return targets;
}

void honour_requested_instruction_set() {
  const char* requested = std::getenv("LUMAT_SIMD");
  if (requested == nullptr || *requested == '\0') return;
  std::string names;
  for (const std::int64_t target : usable_targets()) {
    const char* name = hwy::TargetName(target);
    if (strcasecmp(name, requested) == 0) return hwy::DisableTargets(target - 1);
    names += join(names.empty() ? "" : ", ", name);
  }
  fail("LUMAT_SIMD is \"", requested, "\", but this machine runs only ", names);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend() {
    honour_requested_instruction_set();
    check_requested_extensions();
    prepare_threads_for_fork();
    install_all(table_);
  }

  const KernelTable& enter(Allocator& pool) override {
    pool_.store(&pool, std::memory_order_relaxed);
    return table_;
  }

  void* allocate(Index bytes) override { return allocate_block(bytes); }
  void deallocate(void* block, Index bytes) noexcept override { free_block(block, bytes); }
  Index total_memory() override { return physical_memory(); }
  void* allocate_pinned(Index bytes) override { return allocate(bytes); }
  void upload(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, Index bytes) override { std::memcpy(to, from, bytes); }
  void synchronize() override {}

  const char* bfloat16_units() override {
    const BFloat16Tiles* tiles = best_bfloat16_tiles();
    return tiles != nullptr ? tiles->name : nullptr;
  }

  std::string description() const override {
    utsname system{};
    uname(&system);
    return join(system.machine, ", ", omp_get_num_procs(), " logical cores, ", system.sysname, " ",
                system.release);
  }

  const KernelTable& table() const { return table_; }
  Allocator& pool() const { return *pool_.load(std::memory_order_relaxed); }

 private:
  KernelTable table_;
  std::atomic<Allocator*> pool_ = nullptr;
};

CpuBackend& instance() {
  static CpuBackend the_backend;
  return the_backend;
}

}  // namespace

Backend& backend() { return instance(); }
const Kernels& kernels_of(DType dtype) { return instance().table()[dtype]; }
Allocator& scratch_pool() { return instance().pool(); }
std::vector<std::string> instruction_sets() {
  instance();  // applies LUMAT_SIMD
  std::vector<std::string> names;
  for (const std::int64_t target : usable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

}  // namespace lumat::cpu
