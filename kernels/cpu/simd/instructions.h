// The few instructions of each extension that lumat's tiles are written in. A build for specs
// replaces them with scalar models, so that the tiles run on any processor.
#pragma once

#include "kernels/view.h"

namespace lumat::cpu::amx {

// The shapes of the eight registers, each of up to 16 rows of 64 bytes.
struct alignas(64) Shapes {
  std::uint8_t palette = 1;
  std::uint8_t reserved[15]{};
  std::uint16_t row_bytes[16];
  std::uint8_t rows[16];
};

inline constexpr Shapes kWhole{.row_bytes{64, 64, 64, 64, 64, 64, 64, 64},
                               .rows{16, 16, 16, 16, 16, 16, 16, 16}};
// Two each of sums, of a and of b, for a depth of 32 bytes.
inline constexpr Shapes kForGroups{.row_bytes{64, 64, 32, 32, 64, 64}, .rows{16, 16, 16, 16, 8, 8}};

}  // namespace lumat::cpu::amx

#if defined(LUMAT_EMULATED)

#define LUMAT_HAS_X86_EXTENSIONS
#include "spec/emulated_instructions.h"

#elif defined(__x86_64__)

#define LUMAT_HAS_X86_EXTENSIONS
#include <immintrin.h>

// Each 32-bit lane of the sums gains the products of its four unsigned and four signed bytes. It is
// assembly, since the code around it is compiled for processors that may lack the instruction.
#define LUMAT_ADD_UNSIGNED_BYTE_PRODUCTS(sums, of_unsigned, of_signed)                  \
  if constexpr (sizeof(sums) == 64) {                                                   \
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(of_unsigned), "v"(of_signed));         \
  } else {                                                                              \
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(of_unsigned), "x"(of_signed)); \
  }

// These are assembly too, since GCC 12's intrinsics do not tell the compiler which memory they
// read.
namespace lumat::cpu::amx {

inline void start(const Shapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }
inline void stop() { asm volatile("tilerelease"); }

template <int kTile>
void zero() {
  asm volatile("tilezero %%tmm%c0" : : "n"(kTile));
}

template <int kTile>
void load(const void* from, Index row_bytes) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2"
               :
               : "r"(from), "r"(row_bytes), "n"(kTile)
               : "memory");
}

template <int kTile>
void store(void* to, Index row_bytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(row_bytes), "n"(kTile) : "memory");
}

// Float (i, j) of the sums gains the products of the bfloat16 pairs a(i, k) and b(k, j).
template <int kSums, int kA, int kB>
void add_pair_products() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(kSums), "n"(kA), "n"(kB));
}

// The same for integer sums, and words of four bytes that are signed in a and unsigned in b.
template <int kSums, int kA, int kB>
void add_byte_products() {
  asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(kSums), "n"(kA), "n"(kB));
}

}  // namespace lumat::cpu::amx

#define LUMAT_AVX512_BF16 __attribute__((target("avx512f,avx512bf16")))

namespace lumat::cpu::avx512_bf16 {

using Sums = __m512;

// Each of the 16 sums gains the products of the pair `a` and its own pair of `b`.
LUMAT_AVX512_BF16 inline void add_pair_products(Sums& sums, std::uint32_t a,
                                                const std::uint32_t* b) {
  sums = _mm512_dpbf16_ps(sums, (__m512bh)_mm512_set1_epi32(static_cast<int>(a)),
                          (__m512bh)_mm512_load_si512(b));
}

LUMAT_AVX512_BF16 inline void store(const Sums& sums, float* to) { _mm512_store_ps(to, sums); }

}  // namespace lumat::cpu::avx512_bf16

#endif
