// Normalization over a sliding window of rows, and its gradient. A thread takes a tile of one
// column, and neighbouring threads take neighbouring columns.
#include "kernels/common/normalize/sliding_normalize.h"
#include "kernels/cuda/reduce/float_reducers.cuh"
#include "kernels/cuda/runtime/launch.cuh"

namespace lumat::cuda {
namespace {

constexpr int kThreads = 64;

// Like sliding::PivotedMoments, with a double's precision and range but none of its arithmetic.
struct FloatMoments : FloatDeviations::State {
  __device__ static FloatMoments of(float x) {
    const Unit unit(x);
    return {{1, unit, {x * unit.reciprocal(), 0}, {}}};
  }
  __device__ static FloatMoments merge(FloatMoments a, FloatMoments b) {
    return {FloatDeviations::merge(a, b)};
  }
  __device__ float centred(float x) const {
    return (x * unit.reciprocal() - mean.sum - mean.lost) * unit.size();
  }
  __device__ float gain(float degrees) const {
    return squares.value() == 0 ? 1 : std::sqrt(degrees / squares.value()) * unit.reciprocal();
  }
};

// Like sliding::PlainSlope, whose product may be beyond float, so the factors stay apart. A sum
// keeps the larger gain: a distance lies within both windows, and so is a few deviations of either.
struct FloatSlope {
  float per_deviation;
  float gain;

  __device__ static FloatSlope of(float per_deviation, float gain) { return {per_deviation, gain}; }
  __device__ FloatSlope plus(FloatSlope other) const {
    const float larger = std::fmax(gain, other.gain);
    return {for_gain(larger) + other.for_gain(larger), larger};
  }
  __device__ float times(float distance) const { return per_deviation * (distance * gain); }
  __device__ float for_gain(float larger) const {
    return gain < larger ? per_deviation * (gain / larger) : per_deviation;
  }
};

template <class Step>
__global__ void __launch_bounds__(kThreads) step_kernel(Index count, Index cols, Step step) {
  const Index position = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (position >= count * cols) return;
  step(position / cols, position % cols,
       shared_array<typename Step::State>() + threadIdx.x * Step::kRoom);
}

template <class T>
struct SlidingDevice {
  using Element = T;
  using Number = T;
  using Strip = T;
  using Moments = std::conditional_t<std::is_same_v<T, float>, FloatMoments,
                                     sliding::PivotedMoments<SlidingDevice>>;
  using Slope = std::conditional_t<std::is_same_v<T, float>, FloatSlope, sliding::PlainSlope<T>>;
  static constexpr Index kStripCols = 1;
  static constexpr int kTileRows = 15;  // odd, to spread threads over shared memory's banks

  static Allocator& pool() { return scratch_pool(); }

  template <class Step>
  static void for_each(Index count, Index cols, const Step& step) {
    constexpr Index kSharedBytes = sizeof(typename Step::State) * kThreads * Step::kRoom;
    launch(step_kernel<Step>, {ceil_div(count * cols, kThreads), kThreads, 1, kSharedBytes}, count,
           cols, step);
  }

  __device__ static T load(In<T> in, Index row, Index col) { return in.at(row, col); }
  __device__ static void store(Out<T> out, Index row, Index col, T x) { out.at(row, col) = x; }
  __device__ static T gain(T squares, T degrees) {
    return squares == 0 ? 1 : std::sqrt(degrees / squares);
  }
};

}  // namespace

void install_sliding_normalize(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<sliding::normalize<SlidingDevice<T>>>(kernels.sliding_normalize);
    bind<sliding::normalize_grad<SlidingDevice<T>>>(kernels.sliding_normalize_grad);
  });
}

}  // namespace lumat::cuda
