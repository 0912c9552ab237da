// What a back end provides. Callers have checked shapes, dtypes, indices and overlap, and never
// pass an empty matrix. A kernel takes all its scratch memory before it writes anything.
#pragma once

#include <array>
#include <span>

#include "kernels/allocator.h"
#include "kernels/formula_table.h"
#include "kernels/parameters.h"

namespace lumat {

struct Fused;  // in program.h

// The kernels of one device for one element type. Indices are gap-free int arrays that count
// from 1. Only kernels marked "in place" accept an `out` that is one of their inputs.
struct Kernels {
  // For every dtype.
  void (*map[kFormulas.size()])(View out, const MapArguments&);  // in place
  void (*convert[kDTypeCount])(View out, View in);               // by the dtype of out
  void (*arange)(View row, double first);
  void (*transpose)(View out, View in);
  void (*take_rows)(View out, View in, const Index* rows);
  void (*pick)(View out, View in, const Index* cols);
  void (*expand_frames)(View out, View in, Index context);
  void (*rearrange_frames)(View out, View in, Index step);

  // For float and double.
  void (*random)(View gap_free_out, Distribution, RandomKey);
  void (*reduce_rows)(Results, View in, Reduction);
  void (*reduce_cols)(Results, View in, Reduction);
  void (*softmax)(View out, View in, SoftmaxForm);        // in place
  void (*softmax_grad)(View out, View err, View output);  // in place
  void (*cumsum)(View out, View in);                      // in place
  void (*multiply)(View out, View a, View b, Product);
  // Adds the rows of `in` to the statistics.
  void (*summarize)(Summaries, View in);
  // The rows of `out` become the centre, gain and offset of the formula `rescale`.
  void (*scaling)(View out, Summaries, NormalizeMode, double degrees_of_freedom);
  // The first values.cols elements of each row in stable order, with NaN as the largest.
  void (*sort)(View values, View indices, View in, Order);
  // The first position at which `sorted` is not less; it has one row, or one for each row of `in`.
  void (*search)(View positions, View sorted, View in);
  // Row g of `out` sums the rows that `order` lists from position starts[g] up to starts[g + 1].
  void (*sum_groups)(View out, View in, const Index* order, const Index* starts);
  // Each row's -log softmax at its label, and the gradient of that for a column of errors.
  void (*cross_entropy)(View column, View logits, const Index* labels);
  void (*cross_entropy_grad)(View out, View err, View logits, const Index* labels);
  // `gain` and `bias` are shaped as `in`, with a stride of 0 if one row serves all.
  void (*layer_norm)(View out, View in, View gain, View bias, double epsilon);
  void (*layer_norm_grad)(View out, View err, View in, View gain, double epsilon);
  // These change all but `grad`. Without momentum, `velocity` is not touched.
  void (*sgd_update)(View weights, View grad, View velocity, SgdStep);
  void (*adam_update)(View weights, View grad, View mean, View mean_square, AdamStep);
  // The elements of a kernel written in Lua, or their sums without the elements being stored.
  void (*fused_map)(View out, const Fused&);  // in place
  void (*fused_row_sums)(Results, const Fused&);
  void (*fused_col_sums)(Results, const Fused&);

  // For double.
  void (*merge_summaries)(Summaries into, Summaries from);
};

// Fills a slot with a kernel that takes typed views.
template <auto kKernel, class... Arguments>
void bind(void (*&slot)(Arguments...)) {
  slot = [](Arguments... arguments) { kKernel(arguments...); };
}

class KernelTable {
 public:
  const Kernels& operator[](DType dtype) const { return by_dtype_[static_cast<int>(dtype)]; }

  // Calls install.operator()<T>(kernels) for float and double.
  template <class Install>
  void for_reals(Install install) {
#define LUMAT_INSTANTIATE(T) install.template operator()<T>(of<T>());
    LUMAT_REAL_TYPES(LUMAT_INSTANTIATE)
#undef LUMAT_INSTANTIATE
  }

  template <class Install>
  void for_every_dtype(Install install) {
    for_reals(install);
    install.template operator()<Index>(of<Index>());
  }

  template <class T>
  Kernels& of() {
    return by_dtype_[static_cast<int>(kDTypeOf<T>)];
  }

 private:
  std::array<Kernels, kDTypeCount> by_dtype_{};
};

// One device. Work is queued in order; only download and synchronize wait for it.
class Backend {
 public:
  // Directs this thread's kernel calls to this device, and their scratch requests to the pool.
  virtual const KernelTable& enter(Allocator& pool) = 0;
  virtual void* allocate(Index bytes) = 0;  // null when memory has run out
  virtual void deallocate(void* block) noexcept = 0;
  // Host memory that the device copies to and from at full speed. It is never freed.
  virtual void* allocate_pinned(Index bytes) = 0;
  virtual void upload(void* to, const void* from_host, Index bytes) = 0;
  virtual void download(void* to_host, const void* from, Index bytes) = 0;
  virtual void synchronize() = 0;

 protected:
  ~Backend() = default;
};

// The one symbol of the CUDA library: a back end for each GPU, or an Error that says why there is
// none. Back ends last as long as the process, since CUDA may not be called while it exits.
using OpenGpus = void(std::span<Backend* const>& gpus);
inline constexpr const char* kOpenGpusSymbol = "lumat_open_gpus";

}  // namespace lumat
