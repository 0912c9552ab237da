// For each row, the merged states of a range of rows that slides with it. A state is never taken
// out again, so a NaN or an outlier affects only the ranges that hold it.
//
// The ranges of a tile of rows share a core, which a tree of states gives in a few steps. The
// pieces on either side of the core grow from row to row, so each row costs three merges.
//
// A Source has
//   State                    with a `count`, 0 in State{}, and merge(earlier, later)
//   state(row, strip)        of one row, in a strip of columns
// A Pass is or derives from a Source, which it names, and has
//   range(row)               not empty, and with ends that never move back
//   finish(row, strip, sum)  which takes the merged states of that range
// A Device has kTileRows, pool(), and for_each(count, strips, step), which calls
// step(k, strip, room) in parallel, with room for Step::kRoom states.
#pragma once

#include "kernels/allocator.h"
#include "kernels/common/normalize/sliding_window.h"

namespace lumat::sliding {

template <class State>
LUMAT_ANY_DEVICE State join(const State& earlier, const State& later) {
  if (earlier.count == 0) return later;
  return later.count == 0 ? earlier : State::merge(earlier, later);
}

// A node of level k has the merged states of 4^k rows. Level 0 is not stored.
template <class Source>
struct Tree {
  using State = typename Source::State;
  static constexpr int kBitsPerLevel = 2;

  Source source;
  Index rows;
  Index strips;
  State* nodes;  // level after level, with `strips` states for each node

  // Uses only nodes of fewer than `limit` rows.
  LUMAT_ANY_DEVICE State sum(Index first, Index end, Index strip, Index limit) const {
    State total{};
    while (first < end) {
      int bits = 0;
      Index level_start = 0;
      for (Index size = 1 << kBitsPerLevel;
           (first & (size - 1)) == 0 && first + size <= end && size < limit;
           size <<= kBitsPerLevel) {
        level_start += bits > 0 ? rows >> bits : 0;
        bits += kBitsPerLevel;
      }
      total = join(total, bits == 0 ? source.state(first, strip)
                                    : nodes[(level_start + (first >> bits)) * strips + strip]);
      first += Index{1} << bits;
    }
    return total;
  }
};

template <class Source>
struct BuildLevel {
  using State = typename Source::State;
  static constexpr int kRoom = 0;

  Tree<Source> tree;
  Index size;  // of a node, in rows
  State* level;

  LUMAT_ANY_DEVICE void operator()(Index node, Index strip, State*) const {
    level[node * tree.strips + strip] = tree.sum(node * size, (node + 1) * size, strip, size);
  }
};

template <class Pass, int kTileRows>
struct FinishTile {
  using State = typename Pass::State;
  static constexpr int kRoom = kTileRows;

  Pass pass;
  Tree<typename Pass::Source> tree;

  LUMAT_ANY_DEVICE void operator()(Index tile, Index strip, State* before_split) const {
    const Index tile_end = (tile + 1) * kTileRows < tree.rows ? (tile + 1) * kTileRows : tree.rows;
    // Short ranges have no core in common, so the tile is cut into runs whose ranges have.
    for (Index first = tile * kTileRows, end = first; first < tile_end; first = end) {
      const Index split = pass.range(first).end;
      while (end < tile_end && pass.range(end).first <= split) ++end;

      State sum{};
      for (Index row = end - 1, reached = split; row >= first; --row) {
        const Index start = pass.range(row).first;
        sum = join(tree.sum(start, reached, strip, tree.rows + 1), sum);
        before_split[row - first] = sum;
        reached = start;
      }
      sum = State{};
      for (Index row = first, reached = split; row < end; ++row) {
        const Index stop = pass.range(row).end;
        sum = join(sum, tree.sum(reached, stop, strip, tree.rows + 1));
        pass.finish(row, strip, join(before_split[row - first], sum));
        reached = stop;
      }
    }
  }
};

template <class Device, class Pass>
void merge_ranges(const Pass& pass, Index rows, Index strips) {
  using Source = typename Pass::Source;
  constexpr int kBits = Tree<Source>::kBitsPerLevel;
  const Buffer<typename Pass::State> nodes(Device::pool(), rows / ((1 << kBits) - 1) * strips);
  const Tree<Source> tree{pass, rows, strips, nodes.data()};
  auto* level = nodes.data();
  for (Index size = 1 << kBits; size <= rows; size <<= kBits) {
    Device::for_each(rows / size, strips, BuildLevel<Source>{tree, size, level});
    level += rows / size * strips;
  }
  Device::for_each(ceil_div(rows, Device::kTileRows), strips,
                   FinishTile<Pass, Device::kTileRows>{pass, tree});
}

}  // namespace lumat::sliding
