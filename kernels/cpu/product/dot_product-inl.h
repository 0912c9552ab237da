// x·weightᵀ for an x of few rows, where the time is that of reading the weights. Nothing is packed:
// four rows of weights that lie far apart are streamed at once, and widened in registers.
#if defined(LUMAT_DOT_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_DOT_PRODUCT_INL_H
#undef LUMAT_DOT_PRODUCT_INL_H
#else
#define LUMAT_DOT_PRODUCT_INL_H
#endif

#include "kernels/cpu/product/packed_product-inl.h"
#include "kernels/cpu/simd/horizontal-inl.h"
#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr std::size_t kStreams = 4;
// The rows of weights that meet x together, and with it the columns of the result.
using StreamedRows = std::array<Index, kStreams>;

// The rows of weights from `first` up to `end`, as tiles of a row from each of four streams.
struct Streams {
  Index first;
  Index end;

  HWY_INLINE Index tiles() const { return ceil_div(end - first, kStreams); }
  // The last tile takes the rows that are left over, and may repeat one.
  HWY_INLINE StreamedRows rows_of(Index tile) const {
    const Index apart = (end - first) / Index{kStreams};
    return array_of<kStreams>([&](Index i) {
      return tile < apart ? first + tile + i * apart
                          : std::min(first + apart * Index{kStreams} + i, end - 1);
    });
  }
};

// Finishes one row's sums. All are read before any is written, since a column may repeat.
template <class T>
HWY_INLINE void store_dots(T* out, const StreamedRows& cols,
                           const std::array<Vec<T>, kStreams>& partial_sums,
                           const Epilogue<T>& epilogue) {
  std::array<T, kStreams> values = join_lanes(partial_sums, Plus());
  LUMAT_UNROLL
  for (std::size_t s = 0; s < kStreams; ++s) {
    values[s] *= epilogue.alpha;
    if (epilogue.beta != 0) values[s] += epilogue.beta * out[cols[s]];
    if (epilogue.bias != nullptr) values[s] += epilogue.bias[cols[s]];
  }
  LUMAT_UNROLL
  for (std::size_t s = 0; s < kStreams; ++s) out[cols[s]] = values[s];
}

// How far ahead each stream is prefetched. One row of x needs no prefetching.
using Lookahead = std::array<Index, kStreams>;

template <int kRows, class T, class Stored>
HWY_INLINE void dot_tile(const Out<T>& out, const In<T>& x, const In<Stored>& weight,
                         const StreamedRows& cols, const Lookahead& ahead,
                         const Epilogue<T>& epilogue) {
  constexpr Index kN = kLanes<T>;
  // One row of x needs a second set of sums, or each addition would wait for the one before.
  constexpr int kSets = kRows == 1 ? 2 : 1;
  const auto streams = array_of<kStreams>([&](std::size_t s) { return weight.row(cols[s]); });
  std::array<Vec<T>, kStreams> sums[kSets * kRows];
  LUMAT_UNROLL
  for (auto& set : sums) set = {Vec<T>(0), Vec<T>(0), Vec<T>(0), Vec<T>(0)};
  const auto add = [&](int set, auto read) LUMAT_INLINE {
    const auto values = array_of<kRows>([&](Index i) LUMAT_INLINE { return read(x.row(i)); });
    LUMAT_UNROLL
    for (std::size_t s = 0; s < kStreams; ++s) {
      const Vec<T> factor = read(streams[s]);
      LUMAT_UNROLL
      for (int i = 0; i < kRows; ++i)
        sums[set + i][s] = mul_add(values[i], factor, sums[set + i][s]);
    }
  };
  Index k = 0;
  for (; k + 2 * kN <= x.cols; k += 2 * kN) {
    LUMAT_UNROLL
    for (std::size_t s = 0; s < (kRows > 1 ? kStreams : 0); ++s)
      __builtin_prefetch(streams[s] + ahead[s] + k);
    LUMAT_UNROLL
    for (Index part = 0; part < 2; ++part) {
      add(part % kSets,
          [&](const auto* row) LUMAT_INLINE { return load_widened(row + k + part * kN); });
    }
  }
  for (; k < x.cols; k += kN) {
    const auto read = [&](const auto* row) LUMAT_INLINE {
      return k + kN <= x.cols ? load_widened(row + k) : load_first_widened(row + k, x.cols - k);
    };
    add(0, read);
  }
  LUMAT_UNROLL
  for (std::size_t s = 0; s < kStreams * (kSets - 1); ++s)
    sums[0][s] = sums[0][s] + sums[kSets - 1][s];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) store_dots(out.row(i), cols, sums[i], epilogue);
}

// For kRows rows of x, and some of the tiles.
template <int kRows, class T, class Stored>
HWY_NOINLINE void dot_tiles(const Out<T>& result, const In<T>& input, const In<Stored>& weights,
                            const Streams& streams, Index first, Index end,
                            const Lookahead& lookahead, const Epilogue<T>& finish) {
  const auto [out, x, weight, ahead, epilogue] =
      std::tuple(result, input, weights, lookahead, finish);
  for (Index tile = first; tile < end; ++tile)
    dot_tile<kRows>(out, x, weight, streams.rows_of(tile), ahead, epilogue);
}

template <class T, class Stored>
void multiply_by_dots(const Out<T>& out, const In<T>& x, const In<Stored>& weight,
                      const Epilogue<T>& epilogue) {
  // AVX-512 has twice the registers.
  constexpr int kMostRows = HWY_MAX_BYTES == 64 ? 5 : 3;
  static constexpr auto kByRows = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{dot_tiles<kIndex + 1, T, Stored>...};
  }
  (std::make_integer_sequence<int, kMostRows>());
  const Index tile_rows = even_piece(x.rows, kByRows.size(), 1);
  // The passes over a tile share the prefetching of the next, which keeps memory busy throughout.
  std::array<Lookahead, kStreams> aheads{};
  for (Index s = 0; s < Index{kStreams}; ++s) aheads[s % (x.rows / tile_rows)][s] = weight.stride;
  for_runs(weight.rows, x.cols * ceil_div(x.rows, 4), [&](Index first, Index end) {
    const Streams streams{first, end};
    // Several tiles of x find each tile of weights in the first-level cache.
    const Index step = x.rows == tile_rows ? streams.tiles() : 1;
    for (Index tile = 0; tile < streams.tiles(); tile += step) {
      for (Index i = 0, pass = 0; i < x.rows; i += tile_rows, ++pass) {
        const Index rows = std::min(tile_rows, x.rows - i);
        kByRows[rows - 1](out.some_rows(i, rows), x.some_rows(i, rows), weight, streams, tile,
                          tile + step, aheads[pass], epilogue);
      }
    }
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
