// Rotary positions. An angle is a 64-bit fraction of a full turn, so that multiplying it by a
// position drops whole turns exactly, and float needs no double arithmetic.
#include <numbers>
#include <vector>

#include "kernels/common/attention/rope.h"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

using Angle = std::uint64_t;

Angle angle_of(double radians) {
  const double turns = std::remainder(radians / (2 * std::numbers::pi), 1);
  return 2 * static_cast<Angle>(std::llround(turns * 0x1p63));
}

template <class T>
struct Pair {
  T x;
  T y;
};

template <class T>
__device__ Pair<T> turned(Pair<T> pair, Angle angle) {
  const T half_turns = static_cast<T>(static_cast<std::int64_t>(angle)) * T{0x1p-63};
  T sine;
  T cosine;
  if constexpr (std::is_same_v<T, float>) {
    sincospif(half_turns, &sine, &cosine);
  } else {
    sincospi(half_turns, &sine, &cosine);
  }
  return {pair.x * cosine - pair.y * sine, pair.y * cosine + pair.x * sine};
}

// The step for a row and the number of a pair in it.
template <class T>
struct TurnPair {
  Out<T> out;
  In<T> in;
  Positions positions;
  const Angle* frequencies;
  Index pairs;  // of a head
  bool interleaved;

  __device__ Index first_col(Index pair) const {
    return 2 * pair - (interleaved ? 0 : pair % pairs);
  }
  __device__ Index distance() const { return interleaved ? 1 : pairs; }

  __device__ Pair<T> load(Index row, Index pair) const {
    const T* first = &in.at(row, first_col(pair));
    return {first[0], first[distance()]};
  }

  __device__ void store(Index row, Index pair, Pair<T> loaded) const {
    const Index position = positions.of_row(row);
    const Pair<T> result = turned(loaded, frequencies[pair % pairs] * static_cast<Angle>(position));
    T* first = &out.at(row, first_col(pair));
    first[0] = result.x;
    first[distance()] = result.y;
  }
};

template <class T>
void rope(Out<T> out, In<T> in, const Rope& rope) {
  const Index pairs = std::ssize(rope.frequencies);
  std::vector<Angle> angles(pairs);
  std::transform(rope.frequencies.begin(), rope.frequencies.end(), angles.begin(), angle_of);
  const Buffer<Angle> frequencies(scratch_pool(), pairs);
  current_gpu().upload(frequencies.data(), angles.data(), pairs * Index{sizeof(Angle)});
  const TurnPair<T> step{out, in, rope.positions, frequencies.data(), pairs, rope.interleaved};
  each_element<2>(in.rows, in.cols / 2, step);
}

}  // namespace

void install_rope(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) { bind<rope<T>>(kernels.rope); });
}

}  // namespace lumat::cuda
