// Batch normalization: the scaling of each channel, and all three gradients in two passes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/normalize/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/normalize/batch_norm.h"
#include "kernels/cpu/convolution/channels-inl.h"
#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
void batch_norm(Out<T> out, In<T> in, const BatchNorm& norm) {
  for (Index col = 0; col < in.cols; ++col) scale_channel(out, in, norm, col);
}

template <class T>
struct Standardizer {
  Vec<T> centre;
  Vec<T> gain;
  Vec<T> offset;

  HWY_INLINE Standardizer(Out<T> table, Channels<T> at)
      : centre(at(table.row(kCentreRow))),
        gain(at(table.row(kGainRow))),
        offset(at(table.row(kOffsetRow))) {}
  HWY_INLINE Vec<T> operator()(Vec<T> x) const { return mul_add(x - centre, gain, offset); }
};

// Of g and of g·z, for one vector of channels.
template <class T>
struct GradientSums {
  Totals<T> grads;
  Totals<T> products;

  // An implicit constructor would not be compiled for this instruction set.
  HWY_INLINE GradientSums() : grads(), products() {}
};

// Adds the rows to the sums of each vector. So many rows at a time are summed in T.
template <class T>
HWY_NOINLINE void add_rows(GradientSums<T>* sums, In<T> grad, In<T> in, Out<T> table) {
  constexpr Index kRowsAtOnce = 8;
  for (Index first = 0; first < in.rows; first += kRowsAtOnce) {
    const Index end = std::min(first + kRowsAtOnce, in.rows);
    for_channels<T>(0, in.cols, [&](Channels<T> at) LUMAT_INLINE {
      const Standardizer<T> z(table, at);
      Vec<T> grads(0);
      Vec<T> products(0);
      for (Index i = first; i < end; ++i) {
        const Vec<T> g = at(grad.row(i));
        grads = grads + g;
        products = mul_add(g, z(at(in.row(i))), products);
      }
      sums[at.first / kLanes<T>].grads.add(widen(grads));
      sums[at.first / kLanes<T>].products.add(widen(products));
    });
  }
}

template <class T>
void sum_channels(const GradientTable<T>& gradient, In<T> grad, In<T> in) {
  constexpr Index kMostSlices = 32;
  constexpr Index kLeastSliceRows = 64;
  const Index slices = std::min(ceil_div(in.rows, kLeastSliceRows), kMostSlices);
  const Index vectors = ceil_div(in.cols, kLanes<T>);
  const Buffer<GradientSums<T>> sums(scratch_pool(), slices * vectors);
  for_runs(slices, 2 * in.size() / slices, [&](Index first, Index end) {
    for (Index slice = first; slice < end; ++slice) {
      GradientSums<T>* own = sums.data() + slice * vectors;
      for (Index k = 0; k < vectors; ++k) new (own + k) GradientSums<T>{};
      const Index row = in.rows * slice / slices;
      const Index rows = in.rows * (slice + 1) / slices - row;
      add_rows(own, grad.some_rows(row, rows), in.some_rows(row, rows), gradient.table);
    }
  });
  for (Index col = 0; col < in.cols; ++col) {
    Total<T> grads{};
    Total<T> products{};
    for (Index slice = 0; slice < slices; ++slice) {
      const GradientSums<T>& part = sums.data()[slice * vectors + col / kLanes<T>];
      grads.add(part.grads[col % kLanes<T>]);
      products.add(part.products[col % kLanes<T>]);
    }
    gradient.finish_channel(col, grads.value(), products.value());
  }
}

template <class T>
HWY_NOINLINE void write_input_grad(Out<T> out, In<T> grad, In<T> in, Out<T> table) {
  for (Index i = 0; i < in.rows; ++i) {
    for_channels<T>(0, in.cols, [&](Channels<T> at) LUMAT_INLINE {
      const Vec<T> z = Standardizer<T>(table, at)(at(in.row(i)));
      const Vec<T> explained =
          mul_add(z, at(table.row(kMeanProductRow)), at(table.row(kMeanGradRow)));
      at.put((at(grad.row(i)) - explained) * at(table.row(kFactorRow)), out.row(i));
    });
  }
}

template <class T>
void batch_norm_grad(Out<T> out, In<T> grad, In<T> in, const BatchNormGrad& norm) {
  const Buffer<T> table(scratch_pool(), kGradientRows * in.cols);
  const GradientTable<T> gradient{{table.data(), kGradientRows, in.cols, in.cols}, norm, in.rows};
  for (Index col = 0; col < in.cols; ++col) gradient.begin_channel(col);
  sum_channels(gradient, grad, in);
  for_runs(out.rows, 2 * in.cols, [&](Index first, Index end) {
    const Index rows = end - first;
    write_input_grad(out.some_rows(first, rows), grad.some_rows(first, rows),
                     in.some_rows(first, rows), gradient.table);
  });
}

void install_batch_norm(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<batch_norm<T>>(kernels.batch_norm);
    bind<batch_norm_grad<T>>(kernels.batch_norm_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_batch_norm)
#endif
