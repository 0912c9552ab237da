#include "kernels/cpu/product/bfloat16_tiles.h"

#include "kernels/cpu/runtime/extensions.h"
#include "kernels/cpu/simd/instructions.h"

namespace lumat::cpu {

#ifdef LUMAT_HAS_X86_EXTENSIONS

namespace {

using Pair = BFloat16Tiles::Pair;
constexpr Index kSide = BFloat16Tiles::kSide;
constexpr Index kPairs = BFloat16Tiles::kPairs;
constexpr Index kBlockSize = BFloat16Tiles::kBlockSize;
constexpr Index kHalf = kSide / 2;

// Registers 0 to 3 are the quarters of the sums, 4 and 5 the halves of a, and 6 and 7 those of b.
void multiply_with_amx(float* sums, const Pair* a, const Pair* b, Index blocks) {
  amx::zero<0>();
  amx::zero<1>();
  amx::zero<2>();
  amx::zero<3>();
  for (; blocks > 0; --blocks, a += kBlockSize, b += kBlockSize) {
    amx::load<4>(a, kPairs * sizeof(Pair));
    amx::load<6>(b, kSide * sizeof(Pair));
    amx::add_pair_products<0, 4, 6>();
    amx::load<7>(b + kHalf, kSide * sizeof(Pair));
    amx::add_pair_products<1, 4, 7>();
    amx::load<5>(a + kHalf * kPairs, kPairs * sizeof(Pair));
    amx::add_pair_products<2, 5, 6>();
    amx::add_pair_products<3, 5, 7>();
  }
  amx::store<0>(sums, kSide * sizeof(float));
  amx::store<1>(sums + kHalf, kSide * sizeof(float));
  amx::store<2>(sums + kHalf * kSide, kSide * sizeof(float));
  amx::store<3>(sums + kHalf * kSide + kHalf, kSide * sizeof(float));
}

LUMAT_AVX512_BF16 void multiply_with_avx512(float* sums, const Pair* a, const Pair* b,
                                            Index blocks) {
  constexpr int kRows = 8;
  for (Index row = 0; row < kSide; row += kRows) {
    avx512_bf16::Sums halves[2 * kRows]{};
    for (Index k = 0; k < blocks * kPairs; ++k) {
      const Pair* column = a + k / kPairs * kBlockSize + row * kPairs + k % kPairs;
      LUMAT_UNROLL
      for (int h = 0; h < 2 * kRows; ++h)
        avx512_bf16::add_pair_products(halves[h], column[h / 2 * kPairs],
                                       b + k * kSide + h % 2 * kHalf);
    }
    LUMAT_UNROLL
    for (int h = 0; h < 2 * kRows; ++h)
      avx512_bf16::store(halves[h], sums + row * kSide + h * kHalf);
  }
}

}  // namespace

const BFloat16Tiles* best_bfloat16_tiles() {
  static constexpr BFloat16Tiles kAmx{"AMX", [] { amx::start(amx::kWhole); }, amx::stop,
                                      multiply_with_amx};
  static constexpr BFloat16Tiles kAvx512{"AVX-512 bfloat16", [] {}, [] {}, multiply_with_avx512};
  if (can_use(Extension::amx)) return &kAmx;
  return can_use(Extension::avx512_bf16) ? &kAvx512 : nullptr;
}

#else

const BFloat16Tiles* best_bfloat16_tiles() { return nullptr; }

#endif

}  // namespace lumat::cpu
