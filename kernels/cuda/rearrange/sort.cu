// Sorting, selecting and searching along rows. Up to 64 leading values are selected one by one,
// and the rest goes to CUB's radix sort.
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/simd/each_element.cuh"
#include "kernels/cuda/simd/group.cuh"

namespace lumat::cuda {
namespace {

constexpr Index kMostSelected = 64;
constexpr Index kWidestSelectedRow = 1 << 16;

// An element's key and position. No two are equal, which makes any sort a stable one.
template <class T>
struct Entry {
  BitsOf<T> key;
  std::uint32_t col;

  __device__ bool operator<(Entry other) const {
    return key < other.key || (key == other.key && col < other.col);
  }
  __device__ static Entry identity() { return {kLargest<BitsOf<T>>, kLargest<std::uint32_t>}; }
  __device__ static Entry merge(Entry a, Entry b) { return b < a ? b : a; }
};

template <class T>
struct Sorting {
  Out<T> values;
  Out<Index> indices;
  In<T> in;
  Order order;

  __device__ Entry<T> entry(Index row, Index col) const {
    return {sort_key(in.at(row, col), order), static_cast<std::uint32_t>(col)};
  }
  __device__ void place(Index row, Index rank, Index col) const {
    values.at(row, rank) = in.at(row, col);
    indices.at(row, rank) = col + 1;
  }
};

// Each lane owns every lanes-th column and knows the first of them that is not yet placed. Once
// that is taken, the whole group looks through that lane's columns for its next one.
template <class T>
__global__ void __launch_bounds__(kBlockThreads) select_kernel(Sorting<T> sorting) {
  const bool has_row = group_number() < sorting.in.rows;
  const Index row = group_number();
  const auto cols = static_cast<unsigned>(has_row ? sorting.in.cols : 0);
  const unsigned lanes = group_size();
  const unsigned lane = lane_in_group();

  Entry<T> mine = Entry<T>::identity();
  LUMAT_UNROLL_BY_4
  for (unsigned col = lane; col < cols; col += lanes) {
    mine = Entry<T>::merge(mine, sorting.entry(row, col));
  }
  for (Index rank = 0; rank < sorting.values.cols; ++rank) {
    const Entry<T> taken = merge_group<Entry<T>>(mine);
    const unsigned owner = taken.col & (lanes - 1);
    Entry<T> next = Entry<T>::identity();
    for (unsigned col = owner + lane * lanes; col < cols; col += lanes * lanes) {
      const Entry<T> candidate = sorting.entry(row, col);
      if (taken < candidate) next = Entry<T>::merge(next, candidate);
    }
    next = merge_group<Entry<T>>(next);
    if (has_row && lane == owner) {
      sorting.place(row, rank, taken.col);
      mine = next;
    }
  }
}

// What the radix sort moves: keys, and positions within a batch of rows.
struct Pairs {
  std::uint64_t* keys;
  std::uint32_t* positions;
};

// A float's key leaves room for the row above it, so that one sort orders every row.
template <class T>
struct KeyStep {
  Sorting<T> sorting;
  Pairs pairs;

  __device__ std::uint64_t load(Index row, Index col) const { return sorting.entry(row, col).key; }
  __device__ void store(Index row, Index col, std::uint64_t key) const {
    const Index position = row * sorting.in.cols + col;
    pairs.keys[position] = sizeof(T) == 4 ? static_cast<std::uint64_t>(row) << 32 | key : key;
    pairs.positions[position] = static_cast<std::uint32_t>(position);
  }
};

struct RowKeyStep {
  Pairs pairs;
  std::uint32_t cols;

  __device__ std::uint32_t load(Index, Index k) const { return pairs.positions[k]; }
  __device__ void store(Index, Index k, std::uint32_t position) const {
    pairs.keys[k] = position / cols;
  }
};

template <class T>
struct PlaceStep {
  Sorting<T> sorting;
  const std::uint32_t* positions;

  __device__ Index load(Index row, Index rank) const {
    return positions[row * sorting.in.cols + rank] - row * sorting.in.cols;
  }
  __device__ void store(Index row, Index rank, Index col) const { sorting.place(row, rank, col); }
};

template <class T>
void radix_sort_batch(Sorting<T> sorting) {
  const Index count = sorting.in.size();
  const Buffer<std::uint64_t> key_buffer(scratch_pool(), 2 * round_up(count, 64));
  const Buffer<std::uint32_t> position_buffer(scratch_pool(), 2 * round_up(count, 64));
  cub::DoubleBuffer<std::uint64_t> keys(key_buffer.data(), key_buffer.data() + round_up(count, 64));
  cub::DoubleBuffer<std::uint32_t> positions(position_buffer.data(),
                                             position_buffer.data() + round_up(count, 64));
  const auto current = [&] { return Pairs{keys.Current(), positions.Current()}; };
  const auto sort_by_low_bits = [&](int bits) {
    std::size_t bytes = 0;
    const auto call = [&](void* scratch) {
      check(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, positions,
                                            static_cast<int>(count), 0, bits),
            "sorting");
    };
    call(nullptr);  // only sets `bytes`
    call(Buffer<char>(scratch_pool(), static_cast<Index>(bytes)).data());
  };

  const int row_bits = static_cast<int>(std::bit_width<std::uint64_t>(sorting.in.rows - 1));
  each_element(sorting.in.rows, sorting.in.cols, KeyStep<T>{sorting, current()});
  sort_by_low_bits(sizeof(T) == 4 ? 32 + row_bits : 64);
  if (sizeof(T) == 8 && row_bits > 0) {
    each_element(1, count, RowKeyStep{current(), static_cast<std::uint32_t>(sorting.in.cols)});
    sort_by_low_bits(row_bits);
  }
  each_element(sorting.in.rows, sorting.values.cols, PlaceStep<T>{sorting, positions.Current()});
}

template <class T>
void sort(Out<T> values, Out<Index> indices, In<T> in, Order order) {
  const Sorting<T> whole{values, indices, in, order};
  // One block to a row would leave most of the GPU idle if the rows are few and very long.
  if (values.cols <= kMostSelected && in.cols <= in.rows * kWidestSelectedRow) {
    const int lanes = power_of_two_for(in.cols / 32, in.cols <= 16 ? 2 : 4, kBlockThreads);
    return launch(select_kernel<T>, groups_of(lanes, in.rows), whole);
  }
  // Batches bound the scratch memory, at 24 bytes an element.
  constexpr Index kBatchElements = 1 << 24;
  const Index batch_rows = std::max<Index>(1, kBatchElements / in.cols);
  for (Index first = 0; first < in.rows; first += batch_rows) {
    const Index count = std::min(batch_rows, in.rows - first);
    radix_sort_batch<T>({values.some_rows(first, count), indices.some_rows(first, count),
                         in.some_rows(first, count), order});
  }
}

template <class T>
struct FirstNotLess {
  In<T> sorted;
  In<T> in;

  __device__ Index operator()(Index row, Index col) const {
    const T* list = sorted.row(sorted.rows == 1 ? 0 : row);
    const T wanted = in.at(row, col);
    Index below = 0;
    for (Index end = sorted.cols; below < end;) {
      const Index middle = (below + end) / 2;
      if (sorts_before(list[middle], wanted)) {
        below = middle + 1;
      } else {
        end = middle;
      }
    }
    return below + 1;
  }
};

template <class T>
void search(Out<Index> positions, In<T> sorted, In<T> in) {
  fill_from<1>(positions, FirstNotLess<T>{sorted, in});
}

}  // namespace

void install_sort(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<sort<T>>(kernels.sort);
    bind<search<T>>(kernels.search);
  });
}

}  // namespace lumat::cuda
