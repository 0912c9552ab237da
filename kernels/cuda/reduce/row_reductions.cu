// One value for each row.
#include "kernels/cuda/reduce/double_reducers.cuh"
#include "kernels/cuda/reduce/rows.cuh"
#include "kernels/cuda/reduce/sinks.cuh"

namespace lumat::cuda {
namespace {

template <class T>
void reduce_rows(Results results, In<T> in, Reduction reduction) {
  reducers::visit_for_rows<T>(reduction, [&]<class Reducer>() {
    reduce_each_row<ForResults<Reducer>>(in, ResultSink<ForResults<Reducer>>{results});
  });
}

}  // namespace

void install_row_reductions(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) { bind<reduce_rows<T>>(kernels.reduce_rows); });
}

}  // namespace lumat::cuda
