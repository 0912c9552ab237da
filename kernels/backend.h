// What a back end provides. Callers have checked shapes, dtypes, indices and overlap, and never
// pass an empty matrix. A kernel takes all its scratch memory before it writes anything.
#pragma once

#include <array>
#include <span>
#include <string>

#include "kernels/allocator.h"
#include "kernels/error.h"
#include "kernels/parameters.h"

namespace lumat {

// Each family defines its own arguments, so that a change to them recompiles little.
struct Attention;  // in attention.h
struct AttentionGrad;
struct BatchNorm;  // in batch_norm.h
struct BatchNormGrad;
struct Convolution;  // in convolution.h
struct Ctc;          // in ctc.h
struct Fused;        // in program.h
struct Pooling;      // in pooling.h
struct Quantized;    // in quantized.h
struct Recurrence;   // in recurrence.h
struct RecurrenceGrad;
struct Rope;           // in rope.h
struct SlidingWindow;  // in sliding_window.h

template <class Signature>
struct Kernel;

// A slot for a kernel. Calling one that the dtype lacks is an error.
template <class... Arguments>
struct Kernel<void(Arguments...)> {
  void (*function)(Arguments...) = [](Arguments...) {
    fail("there is no kernel for this dtype; convert the matrix with m:to{dtype = ...}");
  };

  void operator()(Arguments... arguments) const { function(arguments...); }
};

// The kernels of one device for one element type. Indices are gap-free int arrays that count
// from 1. Only kernels marked "in place" accept an `out` that is one of their inputs.
struct Kernels {
  // For every dtype. The rows that are taken from a compact matrix become float.
  Kernel<void(View out, View in)> convert[kDTypeCount];  // by the dtype of out
  Kernel<void(View out, View in, const Index* rows)> take_rows;

  // For float, double and int.
  Kernel<void(View out, Formula, const MapArguments&)> map;  // in place
  Kernel<void(View row, double first)> arange;
  Kernel<void(View out, View in)> transpose;
  Kernel<void(View out, View in, const Index* cols)> take_cols;
  Kernel<void(View out, View in, const Index* cols)> pick;
  Kernel<void(View out, View in, Index context)> expand_frames;
  Kernel<void(View out, View in, Index step)> rearrange_frames;
  // On a GPU only, for which it waits. Converts `in`, and says if all are whole, from 1 to `limit`.
  Kernel<void(bool& all_valid, View ints, View in, Index limit)> convert_indices;

  // For float and double. The rows that are put into a compact matrix are rounded.
  Kernel<void(View out, View in, const Index* rows_of_out)> put_rows[kDTypeCount];  // as convert
  Kernel<void(View gap_free_out, Distribution, RandomKey)> random;
  Kernel<void(Results, View in, Reduction)> reduce_rows;
  Kernel<void(Results, View in, Reduction)> reduce_cols;
  Kernel<void(View out, View in, SoftmaxForm)> softmax;         // in place
  Kernel<void(View out, View grad, View output)> softmax_grad;  // in place
  Kernel<void(View out, View in)> cumsum_rows;                  // in place
  Kernel<void(View out, View in)> cumsum_cols;                  // in place
  // On a GPU the factors of these, and of attention, the recurrences and convolution's gradients,
  // may have been rounded to bfloat16, as matrix/ops/product/factors.h describes.
  Kernel<void(View out, View a, View b, Product)> multiply;
  // x·weightᵀ + bias. For float, `weight` may have a compact dtype.
  Kernel<void(View out, View x, View weight, LinearOptions)> linear;
  // gradᵀ·x and the sums of grad's columns, both gap-free. Only the CPU has it.
  Kernel<void(View of_weight, View of_bias, View grad, View x)> weight_grad;
  // Adds the rows of `in` to the statistics.
  Kernel<void(Summaries, View in)> summarize;
  // The rows of `out` become the centre, gain and offset of the formula `rescale`.
  Kernel<void(View out, Summaries, NormalizeMode, double degrees_of_freedom)> scaling;
  // The first values.cols elements of each row in stable order, with NaN as the largest.
  Kernel<void(View values, View indices, View in, Order)> sort;
  // The first position at which `sorted` is not less; it has one row, or one for each row of `in`.
  Kernel<void(View positions, View sorted, View in)> search;
  // Row g of `out` sums the rows that `order` lists from position starts[g] up to starts[g + 1].
  Kernel<void(View out, View in, const Index* order, const Index* starts)> sum_groups;
  // On the CPU only. The same from each row's group, for rows too narrow to be worth sorting.
  Kernel<void(View out, View in, const Index* group_of_row)> sum_narrow_groups;
  // Each row's -log softmax at its label, and the gradient at the logits for a column `grad`.
  Kernel<void(View column, View logits, const Index* labels)> cross_entropy;
  Kernel<void(View out, View grad, View logits, const Index* labels)> cross_entropy_grad;
  // `gain` and `bias` are shaped as `in`, with a stride of 0 if one row serves all.
  Kernel<void(View out, View in, View gain, View bias, double epsilon)> layer_norm;
  // `of_gain`, unless it is empty, gets what each element adds to the gain's gradient.
  Kernel<void(View out, View of_gain, View grad, View in, View gain, double epsilon)>
      layer_norm_grad;
  // These change all but `grad`. Without momentum, `velocity` is not touched.
  Kernel<void(View weights, View grad, View velocity, SgdStep)> sgd_update;
  Kernel<void(View weights, View grad, View mean, View mean_square, AdamStep)> adam_update;
  // The elements of a kernel written in Lua, or their sums without the elements being stored.
  Kernel<void(View out, const Fused&)> fused_map;  // in place
  Kernel<void(Results, const Fused&)> fused_row_sums;
  Kernel<void(Results, const Fused&)> fused_col_sums;
  Kernel<void(View out, View in, View gain, double epsilon)> rms_norm;
  Kernel<void(View out, View grad, View in, View gain, double epsilon)> rms_norm_grad;
  // The header of each one's last argument describes these.
  Kernel<void(View out, View in, const Rope&)> rope;
  Kernel<void(View out, const Attention&)> attention;
  Kernel<void(const AttentionGrad&, const Attention&)> attention_grad;
  Kernel<void(View out, View in, View weight, const Convolution&)> convolve;
  Kernel<void(View out, View grad, View weight, const Convolution&)> convolve_input_grad;
  Kernel<void(View out, View grad, View in, const Convolution&)> convolve_weight_grad;
  Kernel<void(View out, View in, const Pooling&)> pool;
  Kernel<void(View out, View grad, View in, const Pooling&)> pool_grad;
  Kernel<void(View out, View in, const BatchNorm&)> batch_norm;
  Kernel<void(View out, View grad, View in, const BatchNormGrad&)> batch_norm_grad;
  Kernel<void(const Recurrence&)> recur;
  Kernel<void(const RecurrenceGrad&, const Recurrence&)> recur_grad;
  Kernel<void(View losses, const Ctc&)> ctc_loss;
  Kernel<void(View out, View in, const SlidingWindow&)> sliding_normalize;
  Kernel<void(View out, View grad, View in, const SlidingWindow&)> sliding_normalize_grad;

  // For float.
  Kernel<void(const Quantized& out, View in)> quantize;
  Kernel<void(View out, const Quantized& in, const Index* rows)> dequantize;  // null for all rows
  Kernel<void(View out, View x, const Quantized& weight, LinearOptions)> quantized_linear;

  // For double.
  Kernel<void(Summaries into, Summaries from)> merge_summaries;
};

// Fills a slot with a kernel that takes typed views.
template <auto kKernel, class... Arguments>
void bind(Kernel<void(Arguments...)>& slot) {
  slot.function = [](Arguments... arguments) { kKernel(arguments...); };
}

class KernelTable {
 public:
  const Kernels& operator[](DType dtype) const { return by_dtype_[static_cast<int>(dtype)]; }

  // These call install.operator()<T>(kernels) for each dtype's C++ type.
  template <class Install>
  void for_every_dtype(Install install) {
#define LUMAT_INSTALL(dtype, T, ...) install.template operator()<T>(of<T>());
    LUMAT_DTYPES(LUMAT_INSTALL)
#undef LUMAT_INSTALL
  }

  template <DTypeKind... kKinds, class Install>
  void for_kinds(Install install) {
    for_every_dtype([&]<class T>(Kernels& kernels) {
      constexpr DTypeKind kKind = traits(kDTypeOf<T>).kind;
      if constexpr (((kKind == kKinds) || ...)) install.template operator()<T>(kernels);
    });
  }

  template <class Install>
  void for_reals(Install install) {
    for_kinds<DTypeKind::real>(install);
  }

  template <class Install>
  void for_reals_and_int(Install install) {
    for_kinds<DTypeKind::real, DTypeKind::integer>(install);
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
  virtual void deallocate(void* block, Index bytes) noexcept = 0;
  virtual Index total_memory() = 0;
  // Host memory that the device copies to and from at full speed. It is never freed.
  virtual void* allocate_pinned(Index bytes) = 0;
  virtual void upload(void* to, const void* from_host, Index bytes) = 0;
  virtual void download(void* to_host, const void* from, Index bytes) = 0;
  virtual void synchronize() = 0;
  // The name of the hardware that multiplies bfloat16 faster than float, or null.
  virtual const char* bfloat16_units() = 0;
  // The hardware, for a bug report. It does not start the device.
  virtual std::string description() const = 0;

 protected:
  ~Backend() = default;
};

// The one symbol of the CUDA library: a back end for each GPU, or an Error that says why there is
// none. Back ends last as long as the process, since CUDA may not be called while it exits.
using OpenGpus = void(std::span<Backend* const>& gpus);
inline constexpr const char* kOpenGpusSymbol = "lumat_open_gpus";

}  // namespace lumat
