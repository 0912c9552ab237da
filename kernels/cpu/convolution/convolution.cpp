// Convolution and its gradients, as products of patches with panels of output channels.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/convolution.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/convolution/convolution.h"
#include "kernels/cpu/convolution/convolution_input_grad.h"
#include "kernels/cpu/convolution/indirect_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The output channels, cut into panels that each fill a tile and lie within a group. A depthwise
// panel has a group in each column.
template <class T>
class ChannelPanels {
 public:
  static_assert(kPanelWidth<T> * sizeof(T) <= Patches::kSlackBytes);

  struct Panel {
    Index first_input;
    Index first_output;
    Index width;
  };

  ChannelPanels(const Convolution& convolution, Index inputs, Index outputs)
      : is_depthwise_(convolution.is_depthwise(inputs, outputs)),
        groups_(is_depthwise_ ? 1 : convolution.groups),
        group_inputs_(inputs / groups_),
        group_outputs_(outputs / groups_),
        width_((is_depthwise_ || group_outputs_ <= kPanelWidth<T> ? 1 : kMostPanels) *
               kPanelWidth<T>),
        per_group_(ceil_div(group_outputs_, width_)) {}

  bool is_depthwise() const { return is_depthwise_; }
  Index width() const { return width_; }
  Index count() const { return groups_ * per_group_; }

  Panel operator[](Index number) const {
    const Index group = number / per_group_;
    const Index first = number % per_group_ * width_;
    return {is_depthwise_ ? first : group * group_inputs_, group * group_outputs_ + first,
            std::min(width_, group_outputs_ - first)};
  }

 private:
  bool is_depthwise_;
  Index groups_;
  Index group_inputs_;
  Index group_outputs_;
  Index width_;
  Index per_group_;
};

// The weights are read where they lie, and each piece is packed just before its use.
template <class T>
void convolve_phase(View result, View in, View weights, const Convolution& convolution, Phase down,
                    Phase across) {
  const Out<T> out = result;
  const In<T> weight = weights;
  const T* bias = static_cast<const T*>(convolution.bias);
  const Patches patches(in, convolution.windows, convolution.groups, out.cols, down, across);
  const ChannelPanels<T> panels(convolution, in.cols, out.cols);
  const Index depth = even_piece(weight.cols, kMostIndirectSize<T> / panels.width(), 1);
  const auto piece = [&](Index number, Index k) -> In<T> {
    if (k >= weight.cols) return {};
    const auto panel = panels[number];
    return {weight.row(panel.first_output) + k, panel.width, std::min(depth, weight.cols - k),
            weight.stride};
  };
  const auto multiply = [&](const Patches::Block& block, Interval numbers) {
    if (block.starts.empty()) return;
    for (Index k = 0; k < weight.cols; k += depth) {
      for (Index number = numbers.first; number < numbers.end; ++number) {
        const auto panel = panels[number];
        multiply_indirect<T>(
            {.out = out.data + panel.first_output,
             .out_rows = block.targets,
             .a = static_cast<const T*>(block.padded) + panel.first_input,
             .rows = block.starts,
             .cols = patches.offsets().data() + k,
             .b = Factor<T>::of(piece(number, k), true),
             .bias = bias != nullptr ? bias + panel.first_output : nullptr,
             .adds_to_out = k > 0,
             .is_depthwise = panels.is_depthwise()},
            number + 1 < numbers.end ? piece(number + 1, k) : piece(numbers.first, k + depth));
      }
    }
  };
  patches.for_tasks(patches.block_count(), panels.count(), multiply);
}

template <class T>
void convolve(View out, View in, View weight, const Convolution& convolution) {
  convolve_phase<T>(out, in, weight, convolution, {}, {});
}

template <class T>
void convolve_input_grad(View out, View grad, View weight, const Convolution& convolution) {
  convolve_by_phases<T>(out, grad, weight, convolution, convolve_phase<T>);
}

// Each row of `partials` is one slice's part of the gradient: its panels in turn, each transposed.
template <class T>
void add_slices(Out<T> out, In<T> partials, const ChannelPanels<T>& panels) {
  for_runs(panels.count(), partials.size() / panels.count(), [&](Index first, Index end) {
    for (Index number = first; number < end; ++number) {
      const auto panel = panels[number];
      for (Index k = 0; k < out.cols; ++k) {
        double sums[kMostPanels * kPanelWidth<T>] = {};
        for (Index slice = 0; slice < partials.rows; ++slice) {
          const T* terms = partials.row(slice) + (number * out.cols + k) * panels.width();
          for (Index j = 0; j < panel.width; ++j) sums[j] += terms[j];
        }
        for (Index j = 0; j < panel.width; ++j)
          out.at(panel.first_output + j, k) = static_cast<T>(sums[j]);
      }
    }
  });
}

// patchesᵀ·grad, which is the same product with the two tables exchanged.
template <class T>
void convolve_weight_grad(Out<T> out, In<T> grad, View in, const Convolution& convolution) {
  constexpr Index kMostDepth = 128;  // each patch takes a cache line beside its row of the panel
  static_assert(kMostDepth * kMostPanels * kPanelWidth<T> <= kMostIndirectSize<T>);
  constexpr Index kEnoughTasks = 32;
  constexpr Index kMostPartials = Index{1} << 19;
  const Patches patches(in, convolution.windows, convolution.groups, grad.cols);
  const ChannelPanels<T> panels(convolution, in.cols, grad.cols);
  const Index slices = std::min({patches.block_count(), ceil_div(kEnoughTasks, panels.count()),
                                 ceil_div(kMostPartials, out.size())});
  const Index slice_size = panels.count() * out.cols * panels.width();
  const Buffer<T> partials(scratch_pool(), slices * slice_size);
  // A tile takes neighbouring channels of one tap, since they share a cache line.
  const Buffer<Index> tables(scratch_pool(), 2 * out.cols);
  const std::span offsets(tables.data(), out.cols);
  Index* partial_rows = tables.data() + out.cols;
  for (Index tap = 0, row = 0; tap < convolution.windows.taps(); ++tap) {
    for (Index k = tap; k < out.cols; k += convolution.windows.taps(), ++row) {
      offsets[row] = patches.offsets()[k];
      partial_rows[row] = k * panels.width();
    }
  }

  patches.for_tasks(slices, panels.count(), [&](const Patches::Block& block, Interval numbers) {
    const Index count = std::ssize(block.starts);
    const Index depth = even_piece(count, kMostDepth, 1);
    for (Index i = 0; i < count; i += depth) {
      for (Index number = numbers.first; number < numbers.end; ++number) {
        const auto panel = panels[number];
        const In<T> piece{grad.data + block.targets[i] + panel.first_output,
                          std::min(depth, count - i), panel.width, grad.stride};
        multiply_indirect<T>(
            {.out = partials.data() + block.slice * slice_size + number * out.cols * panels.width(),
             .out_rows = partial_rows,
             .a = static_cast<const T*>(block.padded) + panel.first_input,
             .rows = offsets,
             .cols = block.starts.data() + i,
             .b = Factor<T>::of(piece),
             .adds_to_out = i > 0 || !block.opens_slice,
             .is_depthwise = panels.is_depthwise()});
      }
    }
  });
  add_slices<T>(out, {partials.data(), slices, slice_size, slice_size}, panels);
}

void install_convolution(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<convolve<T>>(kernels.convolve);
    bind<convolve_input_grad<T>>(kernels.convolve_input_grad);
    bind<convolve_weight_grad<T>>(kernels.convolve_weight_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_convolution)
#endif
