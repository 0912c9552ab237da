// The steps of LSTM and GRU layers, and their gradient.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sequence/recurrence.cpp"
#include "kernels/common/sequence/recurrence.h"

#include <hwy/foreach_target.h>

#include "kernels/cpu/elementwise/formulas-inl.h"
#include "kernels/cpu/product/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

#define LUMAT_ON_DEVICE HWY_INLINE
#include "kernels/common/sequence/gates.inc"

// A vector of hidden units from `first` on, or those that are left.
template <class T>
struct Units {
  Index first;
  Index block_width;

  HWY_INLINE Vec<T> get(const T* row, int block) const {
    const T* from = row + block * block_width + first;
    return is_whole() ? load(from) : load_rest(from, block_width - first);
  }
  HWY_INLINE void set(T* row, int block, Vec<T> value) const {
    T* to = row + block * block_width + first;
    is_whole() ? store(value, to) : store_rest(value, to, block_width - first);
  }

 private:
  HWY_INLINE bool is_whole() const { return HWY_LIKELY(first + kLanes<T> <= block_width); }
  HWY_NOINLINE static Vec<T> load_rest(const T* from, Index count) {
    return load_first(from, count);
  }
  HWY_NOINLINE static void store_rest(Vec<T> value, T* to, Index count) {
    store_first(value, to, count);
  }
};

template <class Formulas, class T, template <class> class Buffers>
HWY_NOINLINE void apply_to_row(const Buffers<T>& buffers, Index sequence, Index row, Index units) {
  const Buffers<T> copy = buffers;  // which no store can change
  for (Index first = 0; first < units; first += kLanes<T>)
    Formulas::apply(Units<T>{first, units}, copy, sequence, row);
}

template <class Buffers>
void apply_gates(const Buffers& buffers, const Recurrence& of, Index step, Index first,
                 Index count) {
  constexpr Index kCostPerUnit = 16;
  for_runs(count, kCostPerUnit * of.units(), [&](Index from, Index to) {
    for (Index sequence = first + from; sequence < first + to; ++sequence) {
      const Index row = of.first_rows[sequence] + step * of.row_step;
      of.cell == Cell::lstm ? apply_to_row<gates::Lstm>(buffers, sequence, row, of.units())
                            : apply_to_row<gates::Gru>(buffers, sequence, row, of.units());
    }
  });
}

// Multiplies by the weight, or by its transpose, at every step. Where that pays, the weight is
// packed once for all of them.
template <class T>
class StepProduct {
 public:
  StepProduct(const Recurrence& of, Index rows, bool transposes)
      : weight_(of.weight),
        transposes_(transposes),
        factor_(Factor<T>::of(of.weight, transposes)),
        panel_count_(ceil_div(factor_.cols, kWidth)),
        panels_(scratch_pool(), pays_to_pack(of, rows) ? panel_count_ * panel_size() : 0) {
    if (!is_packed()) return;
    for_runs(panel_count_, panel_size(), [&](Index first, Index end) {
      pack_panels(panels_.data() + first * panel_size(),
                  factor_.block(0, first * kWidth, factor_.rows, (end - first) * kWidth));
    });
  }

  // Only then may a task use it, since an ordinary product takes memory.
  bool is_packed() const { return panels_.data() != nullptr; }

  // out = a·factor + beta·out
  void operator()(const Out<T>& out, const In<T>& a, T beta) const {
    if (!is_packed()) {
      const Kernels& kernels = backend().enter(scratch_pool())[kDTypeOf<T>];
      return kernels.multiply(untyped(out), untyped(a), weight_, {1, beta, false, transposes_});
    }
    constexpr Index kProductsPerElement = 8;
    for_runs(panel_count_, a.rows * panel_size() / kProductsPerElement,
             [&](Index first, Index end) {
               for (Index panel = first; panel < end; ++panel) multiply_panel(out, a, beta, panel);
             });
  }

 private:
  static constexpr Index kWidth = kPanelWidth<T>;

  // The ordinary product is better at few rows, for which it packs nothing.
  static bool pays_to_pack(const Recurrence& of, Index rows) {
    constexpr Index kLeastSteps = 4;
    constexpr Index kLeastRowsPerStep = 3;
    return of.steps() >= kLeastSteps && rows >= kLeastRowsPerStep * of.steps();
  }

  template <class Element>
  static View untyped(const Strided<Element>& matrix) {
    return {const_cast<T*>(matrix.data), matrix.rows, matrix.cols, matrix.stride, kDTypeOf<T>};
  }

  Index panel_size() const { return factor_.rows * kWidth; }

  void multiply_panel(const Out<T>& out, const In<T>& a, T beta, Index panel) const {
    const Index col = panel * kWidth;
    const Index height = even_piece(a.rows, kTileHeight, 1);
    for (Index i = 0; i < a.rows; i += height) {
      const Factor<T> tile = Factor<T>::of(a).block(i, 0, height, a.cols);
      multiply_tiles<T>({out.row(i) + col, tile.rows, std::min(kWidth, out.cols - col), out.stride},
                        tile, {panels_.data() + panel * panel_size(), kWidth, 0}, {.beta = beta});
    }
  }

  View weight_;
  bool transposes_;
  Factor<T> factor_;
  Index panel_count_;
  Buffer<T> panels_;
};

// Calls work(first, end) on groups of sequences with about as many rows each. With a group of its
// own, a thread takes all steps without waiting for the others. If there is just one group, the
// threads share each step instead. The results are the same.
template <class Work>
void for_groups(const Recurrence& of, Index rows, bool may_split, const Work& work) {
  const bool fills_tiles = rows >= kTileHeight * thread_count() * of.steps();
  const Index groups = may_split && fills_tiles ? thread_count() : 1;
  const auto start_of = [&](Index group) {
    Index sequence = 0;
    for (Index before = 0; before * groups < group * rows;) before += of.lengths[sequence++];
    return sequence;
  };
  for_tasks(groups, [&](Index group) {
    if (start_of(group) < start_of(group + 1)) work(start_of(group), start_of(group + 1));
  });
}

// Room for a step's product or its gradient. A stride of a power of two would crowd the rows of a
// tile into few sets of the cache.
template <class T>
struct StepRows {
  explicit StepRows(const Recurrence& of)
      : cols(of.weight.rows),
        stride(round_up(cols, kPerLine<T>) + kPerLine<T>),
        rows(of.active_at(0)),
        memory(scratch_pool(), rows * stride) {}

  template <class Element = T>
  Strided<Element> some(Index first, Index count) const {
    return {memory.data() + first * stride, count, cols, stride};
  }

  Index cols;
  Index stride;
  Index rows;
  Buffer<T> memory;
};

template <class T>
void recur(const Recurrence& of) {
  const StepRows<T> recurrent(of);
  const StepProduct<T> multiply(of, of.out.rows, true);
  const Gates<T> buffers(of, recurrent.some(0, recurrent.rows));
  for_groups(of, of.out.rows, multiply.is_packed(), [&](Index first, Index end) {
    for (Index step = 0; step < of.lengths[first]; ++step) {
      const Index count = std::min(end, of.active_at(step)) - first;
      multiply(recurrent.some(first, count), hidden_of<const T>(of.state, first, count, of.units()),
               0);
      apply_gates(buffers, of, step, first, count);
    }
  });
}

template <class T>
void recur_grad(const RecurrenceGrad& grad, const Recurrence& of) {
  const StepRows<T> recurrent(of);
  const StepProduct<T> multiply(of, grad.out.rows, false);
  const GatesGrad<T> buffers(grad, of, recurrent.some(0, recurrent.rows));
  for_groups(of, grad.out.rows, multiply.is_packed(), [&](Index first, Index end) {
    for (Index step = of.lengths[first] - 1; step >= 0; --step) {
      const Index count = std::min(end, of.active_at(step)) - first;
      apply_gates(buffers, of, step, first, count);
      multiply(hidden_of<T>(grad.state, first, count, of.units()),
               recurrent.template some<const T>(first, count), 1);
    }
  });
}

void install_recurrence(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<recur<T>>(kernels.recur);
    bind<recur_grad<T>>(kernels.recur_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_recurrence)
#endif
