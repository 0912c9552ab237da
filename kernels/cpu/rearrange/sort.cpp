// Sorting, selecting and searching along rows.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rearrange/sort.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/sort/vqsort.h>
#include "kernels/cpu/simd/simd-inl.h"
#include "kernels/elements.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The work of sorting or finding an element, in elements of cheap work.
constexpr Index kOrderCost = 16;

// An element's sort key in the high bits, and its position in the low ones. No two are equal, which
// makes any sort stable.
template <class T>
using Entry = std::conditional_t<sizeof(T) == 4, std::uint64_t, hwy::uint128_t>;

template <class T>
HWY_INLINE Entry<T> make_entry(const T* row, Index col, Order order) {
  const std::uint64_t key = sort_key(row[col], order);
  if constexpr (sizeof(T) == 4) {
    return key << 32 | col;
  } else {
    return {static_cast<std::uint64_t>(col), key};
  }
}

HWY_INLINE Index position_of(std::uint64_t entry) { return static_cast<std::uint32_t>(entry); }
HWY_INLINE Index position_of(hwy::uint128_t entry) { return static_cast<Index>(entry.lo); }

// Highway's sort takes a microsecond to start, and has no 128-bit keys without vectors.
template <class Item>
void sort_entries(Item* entries, Index count) {
  constexpr bool kHasVectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;
  if (!kHasVectors || count <= 64) return std::sort(entries, entries + count);
  const hwy::Sorter sorter;
  sorter(entries, count, hwy::SortAscending());
}

// Calls take(col) from `first` on for the elements that exceed `bar`, which `take` may raise. Most
// vectors hold none, and cost one comparison.
template <class T, class Take>
HWY_INLINE void for_each_above(const T* row, Index first, Index cols, const T& bar, Take take) {
  for (Index col = first; col < cols && !std::isnan(bar); col += kLanes<T>) {
    const Index left = cols - col;
    const Vec<T> x = left >= kLanes<T> ? load(row + col) : load_first(row + col, left);
    std::uint64_t above = 0;
    hn::StoreMaskBits(Tag<T>(), hn::Not(x <= Vec<T>(bar)), reinterpret_cast<std::uint8_t*>(&above));
    for (; above != 0; above &= above - 1) {
      const Index lane = __builtin_ctzll(above);
      if (lane < left) take(col + lane);
    }
  }
}

// Up to this many largest entries are kept in order as the row goes by.
constexpr Index kFew = 16;

template <class T>
void select_few(Entry<T>* best, const T* row, Index cols, Index keep) {
  // Inserts an entry into the sorted list without a branch, and returns the one that drops out.
  const auto insert = [&](Index col, Index count) {
    Entry<T> entry = make_entry(row, col, Order::descending);
    for (Index i = 0; i < count; ++i) {
      const Entry<T> held = best[i];
      const bool replaces = entry < held;
      best[i] = replaces ? entry : held;
      entry = replaces ? held : entry;
    }
    return entry;
  };
  for (Index col = 0; col < keep; ++col) best[col] = insert(col, col);
  T least = row[position_of(best[keep - 1])];
  for_each_above(row, keep, cols, least, [&](Index col) {
    insert(col, keep);
    least = row[position_of(best[keep - 1])];
  });
}

// For a larger k, candidates collect until there are this many times k, and are then sorted and cut
// back to k.
constexpr Index kSurplus = 4;

template <class T>
void select_many(Entry<T>* entries, const T* row, Index cols, Index keep) {
  Index count = 0;
  T least = 0;
  const auto take = [&](Index col) {
    entries[count++] = make_entry(row, col, Order::descending);
    if (count < kSurplus * keep) return;
    sort_entries(entries, count);
    count = keep;
    least = row[position_of(entries[keep - 1])];
  };
  for (Index col = 0; col < kSurplus * keep; ++col) take(col);
  for_each_above(row, kSurplus * keep, cols, least, take);
  sort_entries(entries, count);
}

template <class T>
void sort(Out<T> values, Out<Index> indices, In<T> in, Order order) {
  const Index keep = values.cols;
  const Index needed = order == Order::descending ? std::min(kSurplus * keep, in.cols) : in.cols;
  const Index room = round_up(needed, 16);
  const Index workers =
      in.size() * kOrderCost < 2 * kTaskElements ? 1 : std::min<Index>(in.rows, thread_count());
  const Buffer<Entry<T>> buffer(scratch_pool(), workers * room);
  for_tasks(workers, [&](Index worker) {
    Entry<T>* entries = buffer.data() + worker * room;
    for (Index i = in.rows * worker / workers; i < in.rows * (worker + 1) / workers; ++i) {
      const T* row = in.row(i);
      if (order == Order::descending && keep <= kFew) {
        select_few(entries, row, in.cols, keep);
      } else if (needed < in.cols) {
        select_many(entries, row, in.cols, keep);
      } else {
        for (Index j = 0; j < in.cols; ++j) entries[j] = make_entry(row, j, order);
        sort_entries(entries, in.cols);
      }
      for (Index j = 0; j < keep; ++j) {
        values.at(i, j) = row[position_of(entries[j])];
        indices.at(i, j) = position_of(entries[j]) + 1;
      }
    }
  });
}

// Runs kCount binary searches in step and without branches, so that their cache misses overlap.
template <int kCount, class T>
HWY_INLINE void search_together(Index* positions, const T* sorted, Index length, const T* wanted) {
  Index below[kCount] = {};
  for (; length > 1; length -= length / 2) {
    const Index half = length / 2;
    for (int k = 0; k < kCount; ++k) {
      below[k] += half & -Index{sorts_before(sorted[below[k] + half - 1], wanted[k])};
    }
  }
  for (int k = 0; k < kCount; ++k) {
    positions[k] = below[k] + 1 + Index{sorts_before(sorted[below[k]], wanted[k])};
  }
}

template <class T>
void search(Out<Index> positions, In<T> sorted, In<T> in) {
  constexpr int kTogether = 16;
  if (sorted.rows == 1 && positions.gap_free() && in.gap_free()) {
    positions = positions.as_one_row();
    in = in.as_one_row();
  }
  for_blocks(in.rows, in.cols, [=](Index first, Index col, Index rows, Index cols) {
    for (Index i = first; i < first + rows; ++i) {
      const T* list = sorted.row(sorted.rows == 1 ? 0 : i);
      Index j = col;
      for (; j + kTogether <= col + cols; j += kTogether) {
        search_together<kTogether>(positions.row(i) + j, list, sorted.cols, in.row(i) + j);
      }
      for (; j < col + cols; ++j) {
        search_together<1>(positions.row(i) + j, list, sorted.cols, in.row(i) + j);
      }
    }
  });
}

void install_sort(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<sort<T>>(kernels.sort);
    bind<search<T>>(kernels.search);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_sort)
#endif
