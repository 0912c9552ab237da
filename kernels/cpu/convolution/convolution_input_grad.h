// The gradient at a convolution's input is itself a convolution, of the result's gradient with the
// weights reversed, so nothing is scattered. With a stride s, the input's positions fall into s
// phases along each axis, and each phase meets only some of the taps.
#pragma once

#include "kernels/common/convolution/convolution.h"
#include "kernels/cpu/convolution/patches.h"

namespace lumat::cpu {

// Writes only the pixels of `out` that are in both phases.
using ConvolvePhase = void(View out, View in, View weight, const Convolution&, Phase down,
                           Phase across);

template <class T>
void convolve_by_phases(View out, View grad, In<T> weight, const Convolution& convolution,
                        ConvolvePhase* convolve);

}  // namespace lumat::cpu
