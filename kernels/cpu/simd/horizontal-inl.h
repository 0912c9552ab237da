// Horizontal reductions: each of a few rows has a vector of partial results, which becomes one
// number.
#if defined(LUMAT_HORIZONTAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_HORIZONTAL_INL_H
#undef LUMAT_HORIZONTAL_INL_H
#else
#define LUMAT_HORIZONTAL_INL_H
#endif

#include <utility>

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// {item(0), item(1), ...}
template <std::size_t kCount, class Item>
HWY_INLINE auto array_of(Item item) {
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) LUMAT_INLINE {
    return std::array{item(kIndex)...};
  }
  (std::make_index_sequence<kCount>());
}

#if HWY_TARGET == HWY_SCALAR

template <class T, std::size_t kRows, class Join>
HWY_INLINE std::array<T, kRows> join_lanes(const std::array<Vec<T>, kRows>& vectors, Join) {
  return array_of<kRows>([&](std::size_t i) { return hn::GetLane(vectors[i].raw); });
}

#else

// Joins the halves of a vector until 16 bytes are left.
template <class Tag, class Join>
HWY_INLINE auto fold_halves(Tag, hn::Vec<Tag> a, Join join) {
  if constexpr (sizeof a <= 16) {
    return a;
  } else {
    const hn::Half<Tag> half;
    return fold_halves(half, join(hn::LowerHalf(half, a), hn::UpperHalf(half, a)), join);
  }
}

// Joins the lanes of each of one or four vectors, in the same order for both. Interleaving two
// vectors takes both a step further at once.
template <class T, std::size_t kRows, class Join>
HWY_INLINE std::array<T, kRows> join_lanes(const std::array<Vec<T>, kRows>& vectors, Join join) {
  const Tag<T> tag;
  std::array<T, 4> joined;
  const auto row = [&](std::size_t i) LUMAT_INLINE { return vectors[i % kRows].raw; };
  const auto step = [&](auto a, auto b) LUMAT_INLINE {
    return join(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  const auto put = [&](auto a, std::size_t first) LUMAT_INLINE {
    hn::StoreU(fold_halves(tag, a, join), hn::Full128<T>(), &joined[first]);
  };
  if constexpr (sizeof(T) == 4) {
    put(step(step(row(0), row(2)), step(row(1), row(3))), 0);
  } else {
    for (std::size_t i = 0; i < kRows; i += 2) put(step(row(i), row(i + 1)), i);
  }
  return array_of<kRows>([&](std::size_t i) { return joined[i]; });
}

#endif

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
