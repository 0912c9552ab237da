// For operations that make several passes over each row. A group reads its row once, as aligned
// packs and a few edge elements, and holds it in one of the storages of row_storage.cuh.
#pragma once

#include "kernels/common/reduce/reducers.h"
#include "kernels/cuda/normalize/row_storage.cuh"
#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {

// One or two matrices of the same shape, whose rows are held together.
template <class T, int kCount>
struct HeldInputs {
  In<T> matrices[kCount];
};

// The same columns of each of them.
template <class T, int kPackWidth, int kCount>
struct HeldItem {
  using Element = T;
  static constexpr int kWidth = kPackWidth;
  static constexpr int kInputs = kCount;
  Pack<T, kWidth> packs[kInputs];
};

// Several sums that are formed in one pass, and their reducer.
template <class T, int kCount>
struct Sums {
  T values[kCount];

  __device__ static Sums identity() { return {}; }
  __device__ static Sums merge(Sums a, Sums b) {
    LUMAT_UNROLL
    for (int k = 0; k < kCount; ++k) a.values[k] += b.values[k];
    return a;
  }
};

// Each pass calls a function with an element of each held input, and then with the element in that
// place of each of the `others`, which are read on the way. All threads of a group get the same
// result.
template <class Item, class Storage>
class HeldRow {
  using T = typename Item::Element;
  static constexpr bool kReadsAgain = std::is_same_v<Storage, NotHeld<Item>>;
  using Column = std::conditional_t<kReadsAgain, Index, int>;

 public:
  using Element = T;

  // A group beyond the last row gets row 0 without its columns, and takes part in the shuffles.
  __device__ explicit HeldRow(const HeldInputs<T, Item::kInputs>& inputs)
      : inputs_(inputs),
        exists_(group_number() < inputs.matrices[0].rows),
        number_(exists_ ? group_number() : 0),
        layout_(inputs.matrices[0].row(number_),
                exists_ ? static_cast<Column>(inputs.matrices[0].cols) : 0) {
    if constexpr (!kReadsAgain) {
      storage_.for_each(layout_.packs,
                        [&](Item& item, int pack) { load(item, layout_.pack_column(pack)); });
    }
    if (has_edge()) load(edge_, layout_.edge_column(lane_in_group()));
  }

  __device__ Index number() const { return number_; }
  __device__ T length() const { return static_cast<T>(inputs_.matrices[0].cols); }
  // True in one thread for each row.
  __device__ bool is_leader() const { return exists_ && lane_in_group() == 0; }

  // The merge of the states that state_of(elements...) gives.
  template <class Reducer, class StateOf>
  __device__ auto reduce(Reducer, StateOf state_of) {
    auto state = Reducer::identity();
    for_each_pack([&]<int kWidth>(Column, Pack<T, kWidth>& first, auto&... rest) {
      LUMAT_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        state = Reducer::merge(state, state_of(first.values[i], rest.values[i]...));
      }
    });
    return merge_group<Reducer>(state);
  }

  // Unless the row is NotHeld, `term` may change the elements for later passes.
  template <class Term, class... Others>
  __device__ T sum(Term term, Others... others) {
    return sums<1>([&](auto&... x) { return Sums<T, 1>{term(x...)}; }, others...).values[0];
  }

  template <class Terms, class... Others>
  __device__ Sums<T, 2> two_sums(Terms terms, Others... others) {
    return sums<2>(terms, others...);
  }

  // Fills this row of `out` with result(column, elements...).
  template <class Result, class... Others>
  __device__ void store(Out<T> out, Result result, Others... others) {
    const auto store_pack = [&]<int kWidth>(Column col, Pack<T, kWidth>& first, auto&&... rest) {
      Pack<T, kWidth> results;
      LUMAT_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        results.values[i] = result(col + i, first.values[i], rest.values[i]...);
      }
      store_anywhere(results, out.row(number_) + col);
    };
    for_each_pack(store_pack, others...);
  }

 private:
  __device__ bool has_edge() const { return lane_in_group() < layout_.edges; }

  template <int kWidth>
  __device__ void load(HeldItem<T, kWidth, Item::kInputs>& item, Column col) const {
    item.packs[0] = Pack<T, kWidth>::load(inputs_.matrices[0].row(number_) + col);
    if constexpr (Item::kInputs == 2) {
      item.packs[1] = load_anywhere<kWidth>(inputs_.matrices[1].row(number_) + col);
    }
  }

  // Calls visit(first column, packs...) for this thread's packs and its edge element.
  template <class Visit, class... Others>
  __device__ void for_each_pack(Visit visit, Others... others) {
    storage_.for_each(layout_.packs, [&](Item& item, Column pack) {
      if constexpr (kReadsAgain) load(item, layout_.pack_column(pack));
      visit_item(visit, item, layout_.pack_column(pack), others...);
    });
    if (has_edge()) visit_item(visit, edge_, layout_.edge_column(lane_in_group()), others...);
  }

  template <class Visit, class AnyItem, class... Others>
  __device__ void visit_item(Visit visit, AnyItem& item, Column col, Others... others) const {
    constexpr int kWidth = AnyItem::kWidth;
    if constexpr (Item::kInputs == 1) {
      visit(col, item.packs[0], load_anywhere<kWidth>(others.row(number_) + col)...);
    } else {
      visit(col, item.packs[0], item.packs[1], load_anywhere<kWidth>(others.row(number_) + col)...);
    }
  }

  template <int kCount, class Terms, class... Others>
  __device__ Sums<T, kCount> sums(Terms terms, Others... others) {
    using Result = Sums<T, kCount>;
    CompensatedSum<T> totals[kCount] = {};
    const auto add_pack = [&]<int kWidth>(Column, Pack<T, kWidth>& first, auto&&... rest) {
      Result of_pack = terms(first.values[0], rest.values[0]...);
      LUMAT_UNROLL
      for (int i = 1; i < kWidth; ++i) {
        of_pack = Result::merge(of_pack, terms(first.values[i], rest.values[i]...));
      }
      LUMAT_UNROLL
      for (int k = 0; k < kCount; ++k) {
        // A thread holds a few dozen packs at most, too few for rounding to gather.
        if constexpr (kReadsAgain) {
          totals[k].add(of_pack.values[k]);
        } else {
          totals[k].sum += of_pack.values[k];
        }
      }
    };
    for_each_pack(add_pack, others...);
    Result result;
    LUMAT_UNROLL
    for (int k = 0; k < kCount; ++k) result.values[k] = totals[k].value();
    return merge_group<Result>(result);
  }

  HeldInputs<T, Item::kInputs> inputs_;
  bool exists_;
  Index number_;
  RowLayout<T, Item::kWidth, Column> layout_;
  Storage storage_;
  HeldItem<T, 1, Item::kInputs> edge_;
};

// A thread gets up to 64 registers for one input, and 128 for two. The second bound makes the
// compiler use those rather than spill; for one input it is 0, which sets no bound.
template <class Operation, class Item, class Storage>
__global__ void __launch_bounds__(kMaxBlockThreads / Item::kInputs, Item::kInputs - 1)
    held_row_kernel(Operation operation, HeldInputs<typename Item::Element, Item::kInputs> inputs) {
  HeldRow<Item, Storage> row(inputs);
  operation(row);
}

template <class Item, class Storage, class Operation, class Inputs>
bool launch_if_rows_fit(const Operation& operation, const Inputs& inputs) {
  const auto& first = inputs.matrices[0];
  const auto shape = Storage::shape_for(first.rows, first.cols / Item::kWidth);
  if (shape) launch(held_row_kernel<Operation, Item, Storage>, *shape, operation, inputs);
  return shape.has_value();
}

// Calls operation(row) on the GPU with a HeldRow for each row, unless they are too wide for the
// registers and for each of the `Further` storages. Returns whether it did.
template <template <class> class... Further, class Operation, class T, class... Second>
bool for_each_held_row(const Operation& operation, In<T> first, Second... second) {
  constexpr int kInputs = 1 + sizeof...(Second);
  using Single = HeldItem<T, 1, kInputs>;
  using Wide = HeldItem<T, kFullWidth<T>, kInputs>;
  const HeldInputs<T, kInputs> inputs{{first, second...}};
  return launch_if_rows_fit<Single, InRegisters<Single, 8, 8>>(operation, inputs) ||
         launch_if_rows_fit<Wide, InRegisters<Wide, 4>>(operation, inputs) ||
         (launch_if_rows_fit<Wide, Further<Wide>>(operation, inputs) || ...);
}

}  // namespace lumat::cuda
