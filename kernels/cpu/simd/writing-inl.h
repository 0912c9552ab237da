// How a result that is written once, in order, gets to memory.
#if defined(LUMAT_WRITING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_WRITING_INL_H
#undef LUMAT_WRITING_INL_H
#else
#define LUMAT_WRITING_INL_H
#endif

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// An ordinary store first reads its cache line. So the line is prefetched or, for a result that
// would not stay in cache anyway, written with non-temporal stores, which skip that read.
struct ResultStore {
  bool streams;

  template <class T>
  HWY_INLINE void operator()(Vec<T> a, T* to) const {
    if (streams) return hn::Stream(a.raw, Tag<T>(), to);
    __builtin_prefetch(to + 32 * kPerLine<T>, 1);
    store(a, to);
  }
};

// With its input and the block that the next result takes, such a result overfills a 32 MB cache.
inline constexpr Index kStreamedBytes = Index{24} << 20;

template <class T>
bool is_worth_streaming(Out<T> out) {
  return out.size() * Index{sizeof(T)} >= kStreamedBytes && out.cols >= 32 * kPerLine<T>;
}

// Calls write(col, count, put) on parts of a row, of which only whole cache lines are streamed.
// The thread must call hwy::FlushStream() before another may read them.
template <class T, class Write>
HWY_INLINE void stream_row(const T* row, Index count, Write write) {
  const Index to_line = -reinterpret_cast<std::uintptr_t>(row) / sizeof(T) % kPerLine<T>;
  const Index head = std::min(count, to_line);
  const Index ends[] = {head, count - (count - head) % kPerLine<T>, count};
  Index col = 0;
  for (int part = 0; part < 3; col = ends[part++]) {
    if (col < ends[part]) write(col, ends[part] - col, ResultStore{part == 1});
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
