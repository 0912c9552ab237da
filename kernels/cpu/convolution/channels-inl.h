// A pixel's channels, a vector at a time. Unlike fill_row, this meets each channel only once, so
// the work may add to memory.
#if defined(LUMAT_CHANNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_CHANNELS_INL_H
#undef LUMAT_CHANNELS_INL_H
#else
#define LUMAT_CHANNELS_INL_H
#endif

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// at(row) loads these channels of a row, and at.put(value, row) stores them.
template <class T>
struct Channels {
  Index first;
  Index count;

  HWY_INLINE Vec<T> operator()(const T* row) const {
    return count == kLanes<T> ? load(row + first) : load_first(row + first, count);
  }
  HWY_INLINE void put(Vec<T> value, T* row) const {
    count == kLanes<T> ? store(value, row + first) : store_first(value, row + first, count);
  }
};

template <class T, class Work>
HWY_INLINE void for_channels(Index first, Index end, Work work) {
  for (; first + kLanes<T> <= end; first += kLanes<T>) work(Channels<T>{first, kLanes<T>});
  if (first < end) work(Channels<T>{first, end - first});
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
