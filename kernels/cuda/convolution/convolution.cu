// Convolution and its gradients. The patches of a bounded block of windows are gathered into a
// matrix, which cuBLAS multiplies. A patch has each group in turn, and in that each tap's channels.
// A Factor is the type that cuBLAS reads: gathering and reordering round to it as they copy.
#include "kernels/common/convolution/convolution.h"
#include "kernels/cuda/convolution/depthwise.cuh"
#include "kernels/cuda/product/blas_product.h"

namespace lumat::cuda {
namespace {

// The windows, with their lists of starts on the GPU.
class UploadedWindows {
 public:
  explicit UploadedWindows(const Windows& windows)
      : windows_(windows), starts_(scratch_pool(), 2 * (windows.in.lines.count + 1) * is_ragged()) {
    if (!is_ragged()) return;
    Index* to = starts_.data();
    for (Sequences* lines : {&windows_.in.lines, &windows_.out.lines}) {
      current_gpu().upload(to, lines->starts, (lines->count + 1) * Index{sizeof(Index)});
      lines->starts = to;
      to += lines->count + 1;
    }
  }

  const Windows& operator*() const { return windows_; }

 private:
  bool is_ragged() const { return windows_.in.lines.starts != nullptr; }

  Windows windows_;
  Buffer<Index> starts_;
};

// Where a channel's first tap is in a patch. The others follow, `group_inputs` apart.
__device__ Index first_tap_of(Index channel, Index group_inputs, Index taps) {
  return channel + channel / group_inputs * group_inputs * (taps - 1);
}

// A thread copies one channel of one patch.
template <class T, class Factor>
struct GatherPatches {
  Out<Factor> patches;
  In<T> in;
  Windows windows;
  Index first_window;
  Index group_inputs;

  __device__ Pixel load(Index row, Index) const { return windows.out.pixel_at(first_window + row); }
  __device__ void store(Index row, Index channel, Pixel window) const {
    Factor* to = patches.row(row) + first_tap_of(channel, group_inputs, windows.taps());
    for_each_tap(windows, window, [&](Index tap, Index source) {
      to[tap * group_inputs] =
          convert_element<Factor>(source != kInPadding ? in.at(source, channel) : 0);
    });
  }
};

// A thread adds to one element of the input's gradient what the block's patches have for it.
template <class T>
struct AddPatches {
  Out<T> out;
  Out<T> patches;
  Windows windows;
  Index first_window;
  Index group_inputs;
  Index first_row;

  __device__ T load(Index row, Index channel) const {
    const Index col = first_tap_of(channel, group_inputs, windows.taps());
    T sum = out.at(first_row + row, channel);
    for_each_window_over(windows, windows.in.pixel_at(first_row + row), [&](Pixel at, Index tap) {
      const Index patch = windows.out.row_of(at) - first_window;
      if (patch >= 0 && patch < patches.rows) sum += patches.at(patch, col + tap * group_inputs);
    });
    return sum;
  }
  __device__ void store(Index row, Index channel, T sum) const {
    out.at(first_row + row, channel) = sum;
  }
};

// A row for all rows, or zeros if it is null.
template <class T>
struct Repeated {
  const T* row;

  __device__ T operator()(Index, Index col) const { return row != nullptr ? row[col] : 0; }
};

// Each row of `in`, read as a matrix of so many rows, and transposed.
template <class T>
struct TransposedRows {
  In<T> in;
  Index pieces;

  __device__ T operator()(Index row, Index col) const {
    return in.at(row, col % pieces * (in.cols / pieces) + col / pieces);
  }
};

// The scratch memory and the steps that the result and both gradients share. It has a block of
// patches, and a weight in the order of a patch; one of the two may be a product's result.
template <class Patch, class Weight>
class PatchBlocks {
 public:
  PatchBlocks(const Convolution& convolution, Index windows, Index outputs, Index depth)
      : convolution_(convolution),
        windows_(convolution.windows),
        count_(windows),
        outputs_(outputs),
        depth_(depth),
        height_(std::clamp<Index>(kMostElements / width(), 1, std::min(windows, kMostRows))),
        patches_(scratch_pool(), height_ * aligned(width())),
        weight_(scratch_pool(), outputs * aligned(depth)) {}

  const Windows& windows() const { return *windows_; }
  Index group_inputs() const { return depth_ / windows().taps(); }

  template <class T>
  void take_weight(In<T> from) const {
    fill_from(weight(), TransposedRows<T>{from, group_inputs()});
  }
  void give_weight(Out<Weight> to) const {
    fill_from(to, TransposedRows<Weight>{View::of(weight()), windows().taps()});
  }

  // Calls work(first window, patches) for each block.
  template <class Work>
  void for_each(Work work) const {
    for (Index first = 0; first < count_; first += height_) {
      work(first, Out<Patch>{patches_.data(), std::min(height_, count_ - first), width(),
                             aligned(width())});
    }
  }

  template <class T>
  void gather(Out<Patch> patches, In<T> in, Index first) const {
    each_element<1>(patches.rows, in.cols,
                    GatherPatches<T, Patch>{patches, in, windows(), first, group_inputs()});
  }

  // Calls work(patches, pixels, weight) with each group's part of the three.
  template <class Work>
  void for_groups(Out<Patch> patches, View pixels, Index first, Work work) const {
    const Index outputs = outputs_ / convolution_.groups;
    for (Index group = 0; group < convolution_.groups; ++group) {
      work(View::of(patches).block(0, group * depth_, patches.rows, depth_),
           pixels.block(first, group * outputs, patches.rows, outputs),
           View::of(weight().some_rows(group * outputs, outputs)));
    }
  }

 private:
  static constexpr Index kMostElements = Index{1} << 24;
  static constexpr Index kMostRows = Index{1} << 16;

  static Index aligned(Index cols) { return round_up(cols, kAlignedBFloat16s); }
  Index width() const { return depth_ * convolution_.groups; }
  Out<Weight> weight() const { return {weight_.data(), outputs_, depth_, aligned(depth_)}; }

  const Convolution& convolution_;
  UploadedWindows windows_;
  Index count_;
  Index outputs_;
  Index depth_;
  Index height_;
  Buffer<Patch> patches_;
  Buffer<Weight> weight_;
};

// Calls work.operator()<Factor>().
template <class T, class Work>
void with_factor_type(const Convolution& convolution, Work work) {
  if constexpr (std::is_same_v<T, float>) {
    if (convolution.precision == Precision::bfloat16) return work.template operator()<BFloat16>();
  }
  work.template operator()<T>();
}

template <class T>
void convolve(Out<T> out, In<T> in, In<T> weight, const Convolution& convolution) {
  const T* bias = static_cast<const T*>(convolution.bias);
  if (convolution.suits_depthwise(in.cols, out.cols))
    return fill_from<1>(out, Depthwise<T>{in, weight, bias, *UploadedWindows(convolution.windows)});
  const Product product{1, bias != nullptr ? 1.0 : 0.0, false, true, convolution.precision};
  with_factor_type<T>(convolution, [&]<class Factor>() {
    const PatchBlocks<Factor, Factor> blocks(convolution, out.rows, weight.rows, weight.cols);
    blocks.take_weight(weight);
    if (bias != nullptr) fill_from(out, Repeated<T>{bias});
    blocks.for_each([&](Index first, Out<Factor> block) {
      blocks.gather(block, in, first);
      blocks.for_groups(block, View::of(out), first, [&](View patches, View pixels, View weights) {
        multiply_with_blas(pixels, patches, weights, product);
      });
    });
  });
}

// The rows of the input in whose lines some of these windows lie.
Interval rows_under(const Windows& windows, Interval some) {
  const auto line_start = [&](Index window, Index lines_down) {
    const Pixel at = windows.out.pixel_at(window);
    const Index y = windows.down.position(at.y) + lines_down;
    const Index height = windows.in.lines.length(at.image);
    return windows.in.row_of({at.image, std::clamp<Index>(y, 0, height), 0});
  };
  return {line_start(some.first, 0), line_start(some.end - 1, windows.down.span())};
}

template <class T>
void convolve_input_grad(Out<T> out, View grad, In<T> weight, const Convolution& convolution) {
  if (convolution.suits_depthwise(out.cols, grad.cols))
    return fill_from<1, kGatheringBlocks>(
        out, DepthwiseInputGrad<T>{grad, weight, *UploadedWindows(convolution.windows),
                                   grad.cols / out.cols});
  const Product product{1, 0, false, false, convolution.precision};
  with_factor_type<T>(convolution, [&]<class Factor>() {
    const PatchBlocks<T, Factor> blocks(convolution, grad.rows, weight.rows, weight.cols);
    blocks.take_weight(weight);
    fill_from(out, Repeated<T>{nullptr});
    blocks.for_each([&](Index first, Out<T> block) {
      const Interval rows = rows_under(convolution.windows, {first, first + block.rows});
      if (rows.size() == 0) return;
      blocks.for_groups(block, grad, first, [&](View patches, View pixels, View weights) {
        multiply_with_blas(patches, pixels, weights, product);
      });
      each_element<1, kGatheringBlocks>(
          rows.size(), out.cols,
          AddPatches<T>{out, block, blocks.windows(), first, blocks.group_inputs(), rows.first});
    });
  });
}

template <class T>
void convolve_weight_grad(Out<T> out, View grad, In<T> in, const Convolution& convolution) {
  if (convolution.suits_depthwise(in.cols, grad.cols))
    return depthwise_weight_grad<T>(out, grad, in, *UploadedWindows(convolution.windows));
  with_factor_type<T>(convolution, [&]<class Factor>() {
    const PatchBlocks<Factor, T> blocks(convolution, grad.rows, out.rows, out.cols);
    blocks.for_each([&](Index first, Out<Factor> block) {
      const Product product{1, first > 0 ? 1.0 : 0.0, true, false, convolution.precision};
      blocks.gather(block, in, first);
      blocks.for_groups(block, grad, first, [&](View patches, View pixels, View weights) {
        multiply_with_blas(weights, pixels, patches, product);
      });
    });
    blocks.give_weight(out);
  });
}

}  // namespace

void install_convolution(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<convolve<T>>(kernels.convolve);
    bind<convolve_input_grad<T>>(kernels.convolve_input_grad);
    bind<convolve_weight_grad<T>>(kernels.convolve_weight_grad);
  });
}

}  // namespace lumat::cuda
