// Rotary positions. Angles are doubles, since a float has few digits left for a late position.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention/rope.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/attention/rope.h"
#include "kernels/cpu/simd/trigonometry-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The cosines of one position's angles, and then their sines.
template <class T>
void tabulate_turns(T* turns, Index position, std::span<const double> frequencies) {
  const Index pairs = std::ssize(frequencies);
  for (Index first = 0; first < pairs; first += kLanes<double>) {
    const Index count = std::min(kLanes<double>, pairs - first);
    const Vec<double> angles = load_first(&frequencies[first], count) * Vec<double>(position);
    double cosines[kLanes<double>];
    double sines[kLanes<double>];
    store(math::cos(angles), cosines);
    store(math::sin(angles), sines);
    std::copy_n(cosines, count, turns + first);
    std::copy_n(sines, count, turns + pairs + first);
  }
}

template <bool kInterleaved, class T>
void turn_row(T* out, const T* in, Index cols, const T* turns, Index pairs) {
  for (Index head = 0; head < cols; head += 2 * pairs) {
#pragma omp simd
    for (Index i = 0; i < pairs; ++i) {
      const Index first = head + (kInterleaved ? 2 * i : i);
      const Index second = first + (kInterleaved ? 1 : pairs);
      const T x = in[first];
      const T y = in[second];
      out[first] = x * turns[i] - y * turns[pairs + i];
      out[second] = y * turns[i] + x * turns[pairs + i];
    }
  }
}

template <class T>
void rope(Out<T> out, In<T> in, const Rope& rope) {
  constexpr Index kSineCost = 16;
  const Positions& positions = rope.positions;
  const Index pairs = std::ssize(rope.frequencies);
  // Sequences that start at the same position share the table's rows.
  const bool is_shared = positions.firsts == nullptr;
  const Index rows = is_shared ? positions.sequences.longest : in.rows;
  const Buffer<T> table(scratch_pool(), rows * 2 * pairs);
  const auto turns_of = [&](Index row) { return table.data() + row * 2 * pairs; };
  for_runs(rows, kSineCost * 2 * pairs, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i)
      tabulate_turns(turns_of(i), is_shared ? positions.first + i : positions.of_row(i),
                     rope.frequencies);
  });
  const auto turn = rope.interleaved ? turn_row<true, T> : turn_row<false, T>;
  for_runs(in.rows, in.cols, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const T* turns = turns_of(is_shared ? positions.of_row(i) - positions.first : i);
      turn(out.row(i), in.row(i), in.cols, turns, pairs);
    }
  });
}

void install_rope(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<rope<T>>(kernels.rope); });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_rope)
#endif
