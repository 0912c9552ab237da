// Scalar models of kernels/cpu/simd/instructions.h, after the pseudocode of Intel's manual.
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

inline std::uint32_t add_bytes(std::uint32_t sum, std::uint32_t of_unsigned,
                               std::uint32_t of_signed) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<std::uint8_t>(of_unsigned >> shift) *
           static_cast<std::int8_t>(of_signed >> shift);
  return sum;
}

[[gnu::noinline]] inline void add_bytes_of_lanes(void* sums, const void* of_unsigned,
                                                 const void* of_signed, std::size_t bytes) {
  std::uint32_t lanes[3][16];
  std::memcpy(lanes[0], sums, bytes);
  std::memcpy(lanes[1], of_unsigned, bytes);
  std::memcpy(lanes[2], of_signed, bytes);
  for (std::size_t k = 0; k < bytes / 4; ++k)
    lanes[0][k] = add_bytes(lanes[0][k], lanes[1][k], lanes[2][k]);
  std::memcpy(sums, lanes[0], bytes);
}

#define LUMAT_ADD_UNSIGNED_BYTE_PRODUCTS(sums, of_unsigned, of_signed) \
  add_bytes_of_lanes(&sums, &of_unsigned, &of_signed, sizeof sums)

namespace amx {

struct Tile {
  int rows;
  int words;
  std::uint32_t values[16][16];
};

inline thread_local Tile tiles[8];

// What would be an illegal instruction ends the process.
inline Tile& tile(int number) {
  if (tiles[number].rows == 0) std::abort();
  return tiles[number];
}

inline void start(const Shapes& shapes) {
  for (int k = 0; k < 8; ++k) tiles[k] = {shapes.rows[k], shapes.row_bytes[k] / 4, {}};
}
inline void stop() { start({}); }

template <int kTile>
void zero() {
  std::memset(tile(kTile).values, 0, sizeof(Tile::values));
}

template <int kTile>
void load(const void* from, Index row_bytes) {
  for (int i = 0; i < tile(kTile).rows; ++i)
    std::memcpy(tiles[kTile].values[i], static_cast<const char*>(from) + i * row_bytes,
                tiles[kTile].words * 4);
}

template <int kTile>
void store(void* to, Index row_bytes) {
  for (int i = 0; i < tile(kTile).rows; ++i)
    std::memcpy(static_cast<char*>(to) + i * row_bytes, tiles[kTile].values[i],
                tiles[kTile].words * 4);
}

// add(sum, word of a, word of b) gives the next sum.
template <class Add>
void multiply(Tile& sums, const Tile& a, const Tile& b, Add add) {
  if (sums.rows != a.rows || sums.words != b.words || a.words != b.rows) std::abort();
  for (int i = 0; i < sums.rows; ++i) {
    for (int j = 0; j < sums.words; ++j) {
      for (int k = 0; k < a.words; ++k)
        sums.values[i][j] = add(sums.values[i][j], a.values[i][k], b.values[k][j]);
    }
  }
}

template <int kSums, int kA, int kB>
void add_pair_products() {
  multiply(
      tile(kSums), tile(kA), tile(kB), [](std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
        return std::bit_cast<std::uint32_t>(add_bfloat16_pairs(std::bit_cast<float>(sum), a, b));
      });
}

template <int kSums, int kA, int kB>
void add_byte_products() {
  multiply(
      tile(kSums), tile(kA), tile(kB),
      [](std::uint32_t sum, std::uint32_t a, std::uint32_t b) { return add_bytes(sum, b, a); });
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
