// Kernels that move elements without changing them, and the check of their indices.
#include "kernels/cuda/simd/each_element.cuh"
#include "kernels/cuda/simd/group.cuh"
#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {
namespace {

constexpr int kTile = kWarp;
constexpr int kTileRowsAtOnce = kBlockThreads / kTile;
// One spare column puts the elements of a tile's column in different banks.
constexpr int kTileStride = kTile + 1;

// Through shared memory, so that both the reads and the writes run along rows.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    transpose_kernel(Out<T> out, In<T> in, unsigned tiles_across) {
  T* tile = shared_array<T>();
  const Index top = Index{blockIdx.x / tiles_across} * kTile;
  const Index left = Index{blockIdx.x % tiles_across} * kTile;
  const int x = static_cast<int>(threadIdx.x);
  LUMAT_UNROLL
  for (int k = 0; k < kTile; k += kTileRowsAtOnce) {
    const int y = k + static_cast<int>(threadIdx.y);
    if (top + y < in.rows && left + x < in.cols)
      tile[y * kTileStride + x] = in.at(top + y, left + x);
  }
  __syncthreads();
  LUMAT_UNROLL
  for (int k = 0; k < kTile; k += kTileRowsAtOnce) {
    const int y = k + static_cast<int>(threadIdx.y);
    if (left + y < out.rows && top + x < out.cols) {
      out.at(left + y, top + x) = tile[x * kTileStride + y];
    }
  }
}

template <class T>
void transpose(Out<T> out, In<T> in) {
  const Index across = ceil_div(in.cols, kTile);
  const LaunchShape shape{across * ceil_div(in.rows, kTile), kTile, kTileRowsAtOnce,
                          sizeof(T) * kTile * kTileStride};
  launch(transpose_kernel<T>, shape, out, in, static_cast<unsigned>(across));
}

struct AllTrue {
  __device__ static int identity() { return 1; }
  __device__ static int merge(int a, int b) { return a & b; }
};

// Each block leaves a verdict of its own, since a shared one would need a launch to clear it.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    convert_indices_kernel(int* verdicts, Index* ints, const T* in, Index step, Index count,
                           Index limit) {
  int all_valid = AllTrue::identity();
  LUMAT_UNROLL_BY_4
  for (Index k = Index{blockIdx.x} * kBlockThreads + threadIdx.x; k < count;
       k += Index{gridDim.x} * kBlockThreads) {
    const T given = in[k * step];
    const auto index = convert_element<Index>(given);
    all_valid &= static_cast<T>(index) == given && index >= 1 && index <= limit;
    ints[k] = index;
  }
  all_valid = merge_group<AllTrue>(all_valid);
  if (threadIdx.x == 0) verdicts[blockIdx.x] = all_valid;
}

template <class T>
void convert_indices(bool& all_valid, Out<Index> ints, In<T> in, Index limit) {
  constexpr Index kMostBlocks = 512;
  const Index blocks = std::min(ceil_div(in.size(), kBlockThreads), kMostBlocks);
  const Buffer<int> verdicts(scratch_pool(), blocks);
  launch(convert_indices_kernel<T>, groups_of(kBlockThreads, blocks), verdicts.data(), ints.data,
         in.data, in.rows == 1 ? 1 : in.stride, in.size(), limit);
  int on_host[kMostBlocks];
  current_gpu().download(on_host, verdicts.data(), blocks * Index{sizeof(int)});
  all_valid = std::count(on_host, on_host + blocks, 0) == 0;
}

template <class T, int kWidth>
struct TakeRowsStep {
  Out<T> out;
  In<T> in;
  const Index* rows;

  __device__ Pack<T, kWidth> load(Index row, Index pack) const {
    return Pack<T, kWidth>::load(in.row(rows[row] - 1) + pack * kWidth);
  }
  __device__ void store(Index row, Index pack, Pack<T, kWidth> loaded) const {
    loaded.store(out.row(row) + pack * kWidth);
  }
};

template <class T>
void take_rows(Out<T> out, In<T> in, const Index* rows) {
  constexpr int kWidth = kFullWidth<T>;
  if (is_packed(out) && is_packed(in)) {
    each_element(out.rows, out.cols / kWidth, TakeRowsStep<T, kWidth>{out, in, rows});
  } else {
    each_element(out.rows, out.cols, TakeRowsStep<T, 1>{out, in, rows});
  }
}

template <class T>
struct TakenCols {
  In<T> in;
  const Index* cols;

  __device__ T operator()(Index row, Index col) const { return in.at(row, cols[col] - 1); }
};

template <class T>
void take_cols(Out<T> out, In<T> in, const Index* cols) {
  fill_from(out, TakenCols<T>{in, cols});
}

template <class T>
struct Picked {
  In<T> in;
  const Index* cols;

  __device__ T operator()(Index row, Index) const { return in.at(row, cols[row] - 1); }
};

template <class T>
void pick(Out<T> out, In<T> in, const Index* cols) {
  fill_from(out, Picked<T>{in, cols});
}

template <class T>
struct Expanded {
  In<T> in;
  Index context;

  __device__ T operator()(Index row, Index col) const {
    return in.at(neighbour_row(row, col / in.cols, context, in.rows), col % in.cols);
  }
};

template <class T>
void expand_frames(Out<T> out, In<T> in, Index context) {
  fill_from(out, Expanded<T>{in, context});
}

template <class T>
struct Interleaved {
  In<T> in;
  Index step;
  Index frame_cols;

  __device__ T operator()(Index row, Index col) const {
    return in.at(row, col / step + col % step * frame_cols);
  }
};

template <class T>
void rearrange_frames(Out<T> out, In<T> in, Index step) {
  fill_from(out, Interleaved<T>{in, step, in.cols / step});
}

}  // namespace

void install_rearrange(KernelTable& table) {
  table.for_reals_and_int([&]<class T>(Kernels& kernels) {
    bind<transpose<T>>(kernels.transpose);
    bind<convert_indices<T>>(kernels.convert_indices);
    bind<take_rows<T>>(kernels.take_rows);
    bind<take_cols<T>>(kernels.take_cols);
    bind<pick<T>>(kernels.pick);
    bind<expand_frames<T>>(kernels.expand_frames);
    bind<rearrange_frames<T>>(kernels.rearrange_frames);
  });
}

}  // namespace lumat::cuda
