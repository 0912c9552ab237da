#include "kernels/cpu/runtime/extensions.h"

#include <hwy/targets.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "kernels/error.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace lumat::cpu {
namespace {

constexpr std::array<std::string_view, 5> kNames{"AMX", "AVX512_BF16", "AVX512_VNNI", "AVX_VNNI",
                                                 "DOTPROD"};
using Extensions = std::bitset<kNames.size()>;

std::optional<Extensions> requested() {
  const char* list = std::getenv("LUMAT_EXTENSIONS");
  if (list == nullptr || *list == '\0') return std::nullopt;
  Extensions named;
  std::istringstream names(list);
  for (std::string name; std::getline(names, name, ',');) {
    if (const auto* found = std::ranges::find(kNames, name); found != kNames.end()) {
      named.set(found - kNames.begin());
    } else if (name != "none") {
      std::string known;
      for (const std::string_view each : kNames) known += join(each, ", ");
      fail("LUMAT_EXTENSIONS has \"", name, "\", but the names are ", known, "and none");
    }
  }
  return named;
}

#if defined(LUMAT_EMULATED)

// The models are slow, so only a spec that asks for one gets it.
bool is_at_hand(Extension) { return requested().has_value(); }

#elif defined(__x86_64__)

// Linux must permit it. That enlarges every signal frame of the process, so it is not asked before
// a product wants AMX.
bool can_start_amx() {
  static const bool can = [] {
    constexpr unsigned kBFloat16TilesAndBytes = 1U << 22 | 1U << 24 | 1U << 25;
    constexpr int kRequestPermission = 0x1023;
    constexpr int kTileData = 18;
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    return (d & kBFloat16TilesAndBytes) == kBFloat16TilesAndBytes &&
           syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return can;
}

bool has_avx_vnni() {
  static const bool has = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(7, 1, &a, &b, &c, &d);
    return (a & 1U << 4) != 0;
  }();
  return has;
}

bool is_at_hand(Extension extension) {
  static const bool has_avx512 = (hwy::SupportedTargets() & HWY_AVX3) != 0;
  switch (extension) {
    case Extension::amx: return has_avx512 && can_start_amx();
    case Extension::avx512_bf16: return has_avx512 && __builtin_cpu_supports("avx512bf16") != 0;
    case Extension::avx512_vnni: return has_avx512 && __builtin_cpu_supports("avx512vnni") != 0;
    case Extension::avx_vnni: return has_avx_vnni();
    case Extension::dot_product: break;
  }
  return false;
}

#elif defined(__aarch64__)

bool is_at_hand(Extension extension) {
  return extension == Extension::dot_product && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}

#else

bool is_at_hand(Extension) { return false; }

#endif

}  // namespace

bool can_use(Extension extension) {
  static const Extensions allowed = requested().value_or(~Extensions());
  return allowed[static_cast<int>(extension)] && is_at_hand(extension);
}

void check_requested_extensions() { requested(); }

}  // namespace lumat::cpu
