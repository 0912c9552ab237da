// Conversions between dtypes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/convert.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/widening-inl.h"
#include "kernels/elements.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class To, class From>
void convert(Out<To> out, In<From> in) {
  if (out.gap_free() && in.gap_free()) {
    out = out.as_one_row();
    in = in.as_one_row();
  }
  for_blocks(out.rows, out.cols, [=](Index row, Index col, Index rows, Index cols) {
    for (Index i = row; i < row + rows; ++i) {
      To* HWY_RESTRICT to = out.row(i) + col;
      const From* HWY_RESTRICT from = in.row(i) + col;
      if constexpr (kIs16Bits<From> && std::is_same_v<To, float>) {
        widen_row(to, from, cols);
      } else {
        for (Index j = 0; j < cols; ++j) to[j] = convert_element<To>(from[j]);
      }
    }
  });
}

template <class T>
void take_widened_rows(Out<float> out, In<T> in, const Index* rows) {
  for_blocks(out.rows, out.cols, [=](Index first, Index col, Index count, Index cols) {
    for (Index i = first; i < first + count; ++i) {
      widen_row(out.row(i) + col, in.row(rows[i] - 1) + col, cols);
    }
  });
}

template <class To, class From>
void put_rows(Out<To> out, In<From> in, const Index* rows) {
  for (Index i = 0; i < in.rows; ++i) convert(out.some_rows(rows[i] - 1, 1), in.some_rows(i, 1));
}

void install_convert(KernelTable& table) {
  table.for_every_dtype([&]<class T>(Kernels& kernels) {
    table.for_every_dtype([&]<class To>(Kernels&) {
      constexpr int kTo = static_cast<int>(kDTypeOf<To>);
      bind<convert<To, T>>(kernels.convert[kTo]);
      if constexpr (std::is_floating_point_v<T> && (std::is_same_v<To, T> || kIs16Bits<To>))
        bind<put_rows<To, T>>(kernels.put_rows[kTo]);
    });
    if constexpr (kIs16Bits<T>) bind<take_widened_rows<T>>(kernels.take_rows);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_convert)
#endif
