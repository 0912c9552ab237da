// One value for each row.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/row_reductions.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/abreast-inl.h"
#include "kernels/cpu/results-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class Reducer, class T>
void reduce_rows_with(Results results, In<T> in) {
  if (in.cols > kLongRow) {
    return reduce_long_rows<Reducer>(in, [&](Index row, typename Reducer::State state) {
      double value = Reducer::value(state);
      write_results(results, row, &value, 1);
    });
  }
  for_runs(in.rows, in.cols, [=](Index first, Index end) {
    constexpr Index kBatch = 1024;
    typename Reducer::State states[kBatch];
    double values[kBatch];
    for (; first < end; first += kBatch) {
      const Index count = std::min(kBatch, end - first);
      reduce_each_row<Reducer>(states, in.some_rows(first, count));
      for (Index i = 0; i < count; ++i) values[i] = Reducer::value(states[i]);
      write_results(results, first, values, count);
    }
  });
}

template <class T>
void reduce_rows(Results results, In<T> in, Reduction reduction) {
  reducers::visit_for_rows<T>(reduction,
                              [&]<class Reducer>() { reduce_rows_with<Reducer>(results, in); });
}

void install_row_reductions(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<reduce_rows<T>>(kernels.reduce_rows); });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_row_reductions)
#endif
