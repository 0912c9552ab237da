// Scalar models of kernels/cpu/instructions.h, after the pseudocode of Intel's manual.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "kernels/view.h"

namespace lumat::cpu {

// These instructions take subnormal numbers for 0.
inline float add_bfloat16_pairs(float sum, std::uint32_t a, std::uint32_t b) {
  const auto flushed = [](float x) { return std::fpclassify(x) == FP_SUBNORMAL ? 0 : x; };
  const auto high = [&](std::uint32_t pair) {
    return flushed(std::bit_cast<float>(pair & 0xffff0000));
  };
  return flushed(sum + high(a) * high(b) + high(a << 16) * high(b << 16));
}

namespace amx {

struct State {
  bool is_started;
  std::uint32_t tiles[8][16][16];
};

inline thread_local State state;

inline auto& tile(int number) {
  if (!state.is_started) std::abort();  // as an illegal instruction would
  return state.tiles[number];
}

inline void start() { state = {true, {}}; }
inline void stop() { state.is_started = false; }

template <int kTile>
void zero() {
  std::memset(tile(kTile), 0, sizeof tile(kTile));
}

template <int kTile>
void load(const void* from, Index row_bytes) {
  for (int i = 0; i < 16; ++i)
    std::memcpy(tile(kTile)[i], static_cast<const char*>(from) + i * row_bytes, 64);
}

template <int kTile>
void store(void* to, Index row_bytes) {
  for (int i = 0; i < 16; ++i)
    std::memcpy(static_cast<char*>(to) + i * row_bytes, tile(kTile)[i], 64);
}

template <int kSums, int kA, int kB>
void add_pair_products() {
  static_assert(kSums != kA && kSums != kB && kA != kB);
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j) {
      auto sum = std::bit_cast<float>(tile(kSums)[i][j]);
      for (int k = 0; k < 16; ++k) sum = add_bfloat16_pairs(sum, tile(kA)[i][k], tile(kB)[k][j]);
      tile(kSums)[i][j] = std::bit_cast<std::uint32_t>(sum);
    }
  }
}

}  // namespace amx

#define LUMAT_AVX512_BF16

namespace avx512_bf16 {

using Sums = std::array<float, 16>;

inline void check_aligned(const void* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % 64 != 0) std::abort();
}

inline void add_pair_products(Sums& sums, std::uint32_t a, const std::uint32_t* b) {
  check_aligned(b);
  for (int lane = 0; lane < 16; ++lane) sums[lane] = add_bfloat16_pairs(sums[lane], a, b[lane]);
}

inline void store(const Sums& sums, float* to) {
  check_aligned(to);
  std::memcpy(to, sums.data(), sizeof sums);
}

}  // namespace avx512_bf16

}  // namespace lumat::cpu
