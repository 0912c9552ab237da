#include "kernels/cpu/convolution/convolution_input_grad.h"

#include <numeric>
#include <vector>

#include "kernels/cpu/runtime/backend.h"

namespace lumat::cpu {
namespace {

// One phase along one axis. Tap j of `slide` is the tap last_tap - j·tap_step of the forward pass.
struct Reversed {
  Phase phase;
  Slide slide;
  Index last_tap;
  Index tap_step;
};

// The phases that some tap meets, and that start within `length`. Taps that are `tap_step` apart
// meet the same phase.
std::vector<Reversed> phases_of(Slide forward, Index length) {
  const Index common = std::gcd(forward.stride, forward.dilation);
  const Index tap_step = forward.stride / common;
  std::vector<Reversed> phases;
  for (Index tap = std::max<Index>(forward.kernel - tap_step, 0); tap < forward.kernel; ++tap) {
    const Index position = forward.position(0, tap);
    const Index first = (position % forward.stride + forward.stride) % forward.stride;
    if (first >= length) continue;
    const Slide slide{.kernel = tap / tap_step + 1,
                      .padding = (position - first) / forward.stride,
                      .dilation = forward.dilation / common};
    phases.push_back({{first, forward.stride}, slide, tap, tap_step});
  }
  return phases;
}

// `out` gets a row for each input channel, with the phase's taps for each output of its group.
template <class T>
void reverse_weights(Out<T> out, In<T> weight, const Convolution& convolution, const Reversed& down,
                     const Reversed& across) {
  const Index width = convolution.windows.across.kernel;
  const Index taps = convolution.windows.taps();
  const Index phase_taps = down.slide.kernel * across.slide.kernel;
  const Index group_inputs = out.rows / convolution.groups;
  const Index group_outputs = weight.rows / convolution.groups;
  for_runs(out.rows, out.cols, [=](Index first, Index end) {
    for (Index input = first; input < end; ++input) {
      const T* from = &weight.at(input / group_inputs * group_outputs, input % group_inputs * taps);
      T* to = out.row(input);
      for (Index y = down.last_tap; y >= 0; y -= down.tap_step) {
        for (Index x = across.last_tap; x >= 0; x -= across.tap_step, ++to) {
          for (Index output = 0; output < group_outputs; ++output)
            to[output * phase_taps] = from[output * weight.stride + y * width + x];
        }
      }
    }
  });
}

}  // namespace

template <class T>
void convolve_by_phases(View out, View grad, In<T> weight, const Convolution& convolution,
                        ConvolvePhase* convolve) {
  const Windows& forward = convolution.windows;
  const std::vector<Reversed> downs = phases_of(forward.down, forward.in.lines.longest);
  const std::vector<Reversed> acrosses = phases_of(forward.across, forward.in.width);
  const Buffer<T> reversed(scratch_pool(), weight.size());
  if (std::ssize(downs) < forward.down.stride || std::ssize(acrosses) < forward.across.stride)
    std::fill_n(static_cast<T*>(out.data), out.rows * out.cols, T{0});
  for (const Reversed& down : downs) {
    for (const Reversed& across : acrosses) {
      const Windows windows{forward.out, forward.in, down.slide, across.slide};
      const Index depth = grad.cols / convolution.groups * windows.taps();
      const View weights{reversed.data(), out.cols, depth, depth, out.dtype};
      reverse_weights<T>(weights, weight, convolution, down, across);
      convolve(out, grad, weights, {windows, convolution.groups}, down.phase, across.phase);
    }
  }
}

template void convolve_by_phases(View, View, In<float>, const Convolution&, ConvolvePhase*);
template void convolve_by_phases(View, View, In<double>, const Convolution&, ConvolvePhase*);

}  // namespace lumat::cpu
