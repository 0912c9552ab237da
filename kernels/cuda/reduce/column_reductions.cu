// One value for each column, the statistics of normalize, and sums over groups of rows.
#include "kernels/common/reduce/summary.h"
#include "kernels/cuda/reduce/columns.cuh"
#include "kernels/cuda/reduce/double_reducers.cuh"
#include "kernels/cuda/reduce/sinks.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

template <class T>
void reduce_cols(Results results, In<T> in, Reduction reduction) {
  reducers::visit<T>(reduction, [&]<class Reducer>() {
    reduce_columns<ForResults<Reducer>>(in, AllRows{in.rows},
                                        ResultSink<ForResults<Reducer>>{results});
  });
}

struct SummarySink {
  Summaries into;

  template <class AnySummary>
  __device__ void put(Index, Index col, AnySummary summary) const {
    extend_summary(into, col, summary);
  }
};

template <class T>
void summarize(Summaries into, In<T> in) {
  using Summarize = reducers::Summarize<T, OnGpu<reducers::SquaredDeviations<T>>>;
  reduce_columns<Summarize>(in, AllRows{in.rows}, SummarySink{into});
}

template <class Sink>
struct SummaryStep {
  Summaries from;
  Sink sink;

  __device__ Summary<double> load(Index, Index col) const { return load_summary(from, col); }
  __device__ void store(Index, Index col, Summary<double> summary) const {
    sink.put(0, col, summary);
  }
};

void merge_summaries(Summaries into, Summaries from) {
  each_element<1>(1, from.table.cols, SummaryStep<SummarySink>{from, {into}});
}

template <class T>
struct ScalingSink {
  Out<T> out;
  NormalizeMode mode;
  double degrees;

  __device__ void put(Index, Index col, Summary<double> summary) const {
    store_scaling(out, col, summary, mode, degrees);
  }
};

template <class T>
void scaling(Out<T> out, Summaries from, NormalizeMode mode, double degrees) {
  each_element<1>(1, out.cols, SummaryStep<ScalingSink<T>>{from, {out, mode, degrees}});
}

template <class T>
struct GroupSink {
  Out<T> out;

  __device__ void put(Index group, Index col, Total<T> sum) const {
    out.at(group, col) = static_cast<T>(sum.value());
  }
};

template <class T>
void sum_groups(Out<T> out, In<T> in, const Index* order, const Index* starts) {
  reduce_columns<reducers::Sum<T>>(in, ListedRows{out.rows, order, starts}, GroupSink<T>{out});
}

}  // namespace

void install_column_reductions(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<reduce_cols<T>>(kernels.reduce_cols);
    bind<summarize<T>>(kernels.summarize);
    bind<scaling<T>>(kernels.scaling);
    bind<sum_groups<T>>(kernels.sum_groups);
  });
  bind<merge_summaries>(table.of<double>().merge_summaries);
}

}  // namespace lumat::cuda
