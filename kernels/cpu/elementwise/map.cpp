// Elementwise kernels: the shared formulas, and counting.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/map.cpp"
#include <hwy/foreach_target.h>

#include <cstring>
#include <utility>
#include "kernels/cpu/elementwise/formulas-inl.h"
#include "kernels/cpu/elementwise/map_blocks-inl.h"
#include "kernels/elements.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Reads one input of a block. An input that is constant along a row is copied into one vector, and
// its column index is masked to 0, so that one loop serves every kind of broadcast.
template <class T>
class Reader {
 public:
  HWY_INLINE void open(const Operand& operand, Index row, Index col) {
    const T* data = static_cast<const T*>(operand.data);
    first_ = data == nullptr ? data : data + row * operand.row_step + col * operand.col_step;
    row_step_ = operand.row_step;
    position_mask_ = -operand.col_step;
    if (data == nullptr) store(Vec<T>(operand.constant), copies_);
  }

  HWY_INLINE const T* start_row(Index i) {
    if (position_mask_ != 0) return first_ + i * row_step_;
    if (first_ != nullptr) store(Vec<T>(first_[i * row_step_]), copies_);
    return copies_;
  }

  HWY_INLINE Index position_mask() const { return position_mask_; }

 private:
  const T* first_;
  Index row_step_;
  Index position_mask_;
  T copies_[kLanes<T>];
};

template <class F, class T, std::size_t... kInput, std::size_t... kParameter>
HWY_INLINE void map_rows(Out<T> out, Reader<T>* readers, const double* parameter_values,
                         ResultStore put, std::index_sequence<kInput...>,
                         std::index_sequence<kParameter...>) {
  [[maybe_unused]] const Vec<T> parameters[] = {Vec<T>(parameter_values[kParameter])..., Vec<T>(0)};
  const Index masks[] = {readers[kInput].position_mask()...};
  for (Index i = 0; i < out.rows; ++i) {
    const T* const rows[] = {readers[kInput].start_row(i)...};
    fill_row(
        out.row(i), out.cols,
        [&](auto at) LUMAT_INLINE {
          return F::of(at.masked(masks[kInput])(rows[kInput])..., parameters[kParameter]...);
        },
        put);
  }
}

// Does what it can of a block whose other inputs are repeated rows. Returns how many rows are done.
template <class F, class T, std::size_t... kOther>
HWY_INLINE Index map_with_repeated_rows(Out<T> out, const MapArguments& arguments, Index row,
                                        Index col, std::index_sequence<kOther...>) {
  const Operand& first = arguments.inputs[0];
  if (first.col_step == 0 || !(is_repeated_row(arguments.inputs[kOther + 1]) && ...)) return 0;
  const In<T> in{static_cast<const T*>(first.data) + row * first.row_step + col, out.rows, out.cols,
                 first.row_step};
  return map_rows_abreast<F>(out, in,
                             static_cast<const T*>(arguments.inputs[kOther + 1].data) + col...);
}

template <class F, class T>
HWY_NOINLINE void map_block(const Out<T>& block, const MapArguments& arguments, Index row,
                            Index col, ResultStore put) {
  Index done = 0;
  if constexpr (std::is_same_v<F, formulas::plus_formula> ||
                std::is_same_v<F, formulas::rescale_formula>) {
    done = map_with_repeated_rows<F>(block, arguments, row, col,
                                     std::make_index_sequence<F::kInputs - 1>());
    if (done == block.rows) return;
  }
  Reader<T> readers[F::kInputs];
  for (int k = 0; k < F::kInputs; ++k) readers[k].open(arguments.inputs[k], row + done, col);
  map_rows<F>(block.some_rows(done, block.rows - done), readers, arguments.parameters, put,
              std::make_index_sequence<F::kInputs>(), std::make_index_sequence<F::kParameters>());
}

template <class T>
void map(const Out<T>& out, Formula formula, const MapArguments& arguments) {
  MapBlock<T>* block = nullptr;
  formulas::with_type_of<T>(formula, [&]<class F>() { block = map_block<F, T>; });
  map_with<T>(block, out, arguments);
}

template <class T>
void arange(Out<T> out, double first) {
  for_runs(out.cols, 1, [=](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) out.data[j] = counted_from<T>(first, j);
  });
}

void install_map(KernelTable& table) {
  table.for_reals_and_int([]<class T>(Kernels& kernels) {
    bind<map<T>>(kernels.map);
    bind<arange<T>>(kernels.arange);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_map)
#endif
