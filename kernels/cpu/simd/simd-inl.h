// Vec<T>: a Highway vector that reads like a number. Like every -inl.h file here, this one is
// compiled once for each instruction set, which is what the toggled guard is for.
#if defined(LUMAT_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_SIMD_INL_H
#undef LUMAT_SIMD_INL_H
#else
#define LUMAT_SIMD_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "kernels/common/reduce/reducers.h"
#include "kernels/cpu/runtime/backend.h"
#include "kernels/cpu/runtime/threads.h"

// Defines cpu::name to call the name of the best instruction set.
#define LUMAT_DISPATCH(name)                                           \
  namespace lumat::cpu {                                               \
  HWY_EXPORT(name);                                                    \
  void name(KernelTable& table) { HWY_DYNAMIC_DISPATCH(name)(table); } \
  }

// Marks a lambda that handles vectors, which must stay in registers.
#define LUMAT_INLINE __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Mask = hn::Mask<Tag<T>>;
template <class T>
inline constexpr Index kLanes = hn::MaxLanes(Tag<T>());
template <class T>
inline constexpr Index kPerLine = 64 / sizeof(T);  // of cache

template <class T>
struct Vec {
  using Element = T;
  hn::Vec<Tag<T>> raw;

  Vec() = default;
  HWY_INLINE Vec(hn::Vec<Tag<T>> lanes) : raw(lanes) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> HWY_INLINE explicit Vec(Number value)
      : raw(hn::Set(Tag<T>(), static_cast<T>(value))) {}

  // For vectors that lie in memory anyway.
  HWY_INLINE T operator[](Index lane) const { return reinterpret_cast<const T*>(&raw)[lane]; }
};

#define LUMAT_VEC_FUNCTION(Result, name, highway_name) \
  template <class T>                                   \
  HWY_INLINE Result<T> name(Vec<T> a, Vec<T> b) {      \
    return hn::highway_name(a.raw, b.raw);             \
  }
LUMAT_VEC_FUNCTION(Vec, operator+, Add)
LUMAT_VEC_FUNCTION(Vec, operator-, Sub)
LUMAT_VEC_FUNCTION(Vec, operator*, Mul)
LUMAT_VEC_FUNCTION(Vec, operator/, Div)
LUMAT_VEC_FUNCTION(Mask, operator==, Eq)
LUMAT_VEC_FUNCTION(Mask, operator<, Lt)
LUMAT_VEC_FUNCTION(Mask, operator>, Gt)
// What these two make of NaN differs between instruction sets.
LUMAT_VEC_FUNCTION(Vec, max_of_numbers, Max)
LUMAT_VEC_FUNCTION(Vec, min_of_numbers, Min)
#undef LUMAT_VEC_FUNCTION

template <class T>
HWY_INLINE Mask<T> operator<=(Vec<T> a, Vec<T> b) {
  if constexpr (std::is_integral_v<T>) {
    return hn::Not(b < a);
  } else {
    return hn::Le(a.raw, b.raw);
  }
}

template <class T>
HWY_INLINE Vec<T> operator-(Vec<T> a) {
  return hn::Neg(a.raw);
}

template <class T>
HWY_INLINE Vec<T> mul_add(Vec<T> a, Vec<T> b, Vec<T> c) {
  return hn::MulAdd(a.raw, b.raw, c.raw);
}

template <class T>
HWY_INLINE Vec<T> select(Mask<T> mask, Vec<T> yes, Vec<T> no) {
  return hn::IfThenElse(mask, yes.raw, no.raw);
}

template <class T>
HWY_INLINE Mask<T> is_nan(Vec<T> a) {
  return hn::IsNaN(a.raw);
}

// AVX2 tests two vectors with one instruction, which Highway 1.0 does not offer.
template <class T>
HWY_INLINE Mask<T> either_is_nan(Vec<T> a, Vec<T> b) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (sizeof(T) == 4) {
    return {_mm256_cmp_ps(a.raw.raw, b.raw.raw, _CMP_UNORD_Q)};
  } else {
    return {_mm256_cmp_pd(a.raw.raw, b.raw.raw, _CMP_UNORD_Q)};
  }
#else
  return hn::Or(is_nan(a), is_nan(b));
#endif
}

template <class T>
HWY_INLINE Vec<T> abs(Vec<T> a) {
  return hn::Abs(a.raw);
}

template <class T>
HWY_INLINE T sum_of_lanes(Vec<T> a) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), a.raw));
}

template <class T>
HWY_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vec<T> a, T* to) {
  hn::StoreU(a.raw, Tag<T>(), to);
}

// Whether a masked access is sure not to fault on the lanes that it leaves out.
HWY_INLINE bool can_mask([[maybe_unused]] const void* address) {
#if !HWY_MEM_OPS_MIGHT_FAULT
  return true;
#elif HWY_TARGET == HWY_AVX2
  constexpr std::uintptr_t kPage = 4096;
  return HWY_LIKELY(reinterpret_cast<std::uintptr_t>(address) % kPage <= kPage - HWY_MAX_BYTES);
#else
  return false;
#endif
}

// The first `count` lanes, with zeros in the others.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, Index count) {
  if (can_mask(from)) return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
  T lanes[kLanes<T>];
  for (Index i = 0; i < kLanes<T>; ++i) lanes[i] = i < count ? from[i] : 0;
  return load(lanes);
}

template <class T>
HWY_INLINE void store_first(Vec<T> a, T* to, Index count) {
  if (can_mask(to)) return hn::BlendedStore(a.raw, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
  T lanes[kLanes<T>];
  store(a, lanes);
  std::copy_n(lanes, count, to);
}

// The elements of a row that whole vectors leave over, in some lanes, and `filler` in the others.
template <class T>
HWY_INLINE Vec<T> load_leftover(const T* row, Index count, Vec<T> filler) {
  constexpr Index kN = kLanes<T>;
  if (count < kN) return select(hn::FirstN(Tag<T>(), count), load_first(row, count), filler);
  return select(hn::FirstN(Tag<T>(), kN - (count & (kN - 1))), filler, load(row + count - kN));
}

// Positions within a row. at(row) loads the vector there.
struct WholeAt {
  Index col;
  HWY_INLINE WholeAt masked(Index mask) const { return {col & mask}; }
  template <class T>
  HWY_INLINE Vec<T> operator()(const T* row) const {
    return load(row + col);
  }
};

struct PartAtStart {
  Index count;
  HWY_INLINE PartAtStart masked(Index) const { return *this; }
  template <class T>
  HWY_INLINE Vec<T> operator()(const T* row) const {
    return load_first(row, count);
  }
};

struct PlainStore {
  template <class T>
  HWY_INLINE void operator()(Vec<T> a, T* to) const {
    store(a, to);
  }
};

// Fills a row with value(at). The last vector overlaps the one before it, and is computed first so
// that `out` may be one of the rows that `value` reads.
template <class T, class Value, class Put = PlainStore>
HWY_INLINE void fill_row(T* out, Index count, Value value, Put put = {}) {
  constexpr Index kN = kLanes<T>;
  // A long row starts with part of a vector, so that no later store straddles cache lines.
  const Index to_boundary = -reinterpret_cast<std::uintptr_t>(out) / sizeof(T) % kN;
  Index col = count < kN ? count : (count < 32 * kN ? 0 : to_boundary);
  if (col > 0) store_first(value(PartAtStart{col}), out, col);
  if (count < kN) return;
  const Vec<T> last = value(WholeAt{count - kN});
  for (; col < count - kN; col += kN) put(value(WholeAt{col}), out + col);
  put(last, out + count - kN);
}

// The lanes of a Vec<T> as doubles, which takes two vectors for float.
template <class T>
struct Wide {
  static constexpr int kParts = kLanes<T> / kLanes<double>;
  Vec<double> parts[kParts];

  HWY_INLINE double operator[](Index lane) const {
    return reinterpret_cast<const double*>(parts)[lane];
  }
};

template <class T>
HWY_INLINE Wide<T> widen(Vec<T> a) {
  if constexpr (std::is_same_v<T, double>) {
    return {{a}};
  } else {
#if HWY_TARGET == HWY_SCALAR
    return {{hn::PromoteTo(Tag<double>(), a.raw)}};
#else
    const hn::Half<Tag<T>> half;
    return {{hn::PromoteTo(Tag<double>(), hn::LowerHalf(half, a.raw)),
             hn::PromoteTo(Tag<double>(), hn::UpperHalf(half, a.raw))}};
#endif
  }
}

template <class T>
HWY_INLINE double sum_of_lanes(Wide<T> a) {
  return sum_of_lanes(Wide<T>::kParts == 1 ? a.parts[0]
                                           : a.parts[0] + a.parts[Wide<T>::kParts - 1]);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
