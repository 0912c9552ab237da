// Declares the general operations, and gathers the catalogue.
#include "kernels/common/elementwise/formula_table.h"
#include "matrix/binding/catalogue.h"
#include "matrix/ops/normalize/softmax.h"
#include "matrix/ops/rearrange/indices.h"
#include "matrix/ops/rearrange/order.h"
#include "matrix/ops/rearrange/rearrange.h"
#include "matrix/ops/reduce/cumsum.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::binding {
namespace {

using ops::Axis;
using ops::Statistic;

Operation reduction(std::string name, Axis axis, Statistic statistic) {
  const bool has_ddof = statistic == Statistic::var || statistic == Statistic::std;
  return returning(std::move(name), "a", has_ddof ? "ddof?" : "", [=](const Operands& x) {
    const double ddof = has_ddof ? x.parameter(0).number_or(1) : 1;
    return ops::reduce(x.out(), x.matrix(), axis, statistic, ddof);
  });
}

Operations reductions() {
  using Named = std::pair<const char*, Statistic>;
  using enum Statistic;
  Operations all{reduction("allsum", Axis::all, sum), reduction("allmean", Axis::all, mean),
                 reduction("logsumexp", Axis::each_row, logsumexp)};
  for (const auto& [name, statistic] : {Named{"sum", sum},
                                        {"mean", mean},
                                        {"max", max},
                                        {"min", min},
                                        {"var", var},
                                        {"std", Statistic::std},
                                        {"norm", norm},
                                        {"argmax", argmax},
                                        {"argmin", argmin}}) {
    all.push_back(reduction(join("row", name), Axis::each_row, statistic));
    all.push_back(reduction(join("col", name), Axis::each_col, statistic));
  }
  for (const Named& named : {Named{"sum", sum},
                             {"abssum", abssum},
                             {"mean", mean},
                             {"max", max},
                             {"min", min},
                             {"norm", norm}}) {
    all.emplace_back(named.first, "a", "", "value: number", Kind::without_out,
                     [named](const Operands& x) {
                       return x.call().push(ops::reduce_to_number(x.matrix(), named.second));
                     });
  }
  return all;
}

Operation from_formula(Formula formula) {
  const FormulaInfo& row = info(formula);
  const int parameter_count = count_names(row.parameters);
  const auto compute = [=](const Operands& x) {
    ops::Parameters parameters{};
    for (int k = 0; k < parameter_count; ++k) parameters[k] = x.parameter(k).number();
    return ops::map(x.out(), formula, x.inputs(), parameters);
  };
  return returning(row.name, row.inputs, row.parameters, compute, Kind::elementwise);
}

Matrix add(const Operands& x) {
  const double alpha = x.parameter(0).number_or(1);
  return ops::add(x.out(), x.input(0), x.input(1), alpha, x.parameter(1).number_or(1));
}

Matrix where(const Operands& x) { return ops::where(x.out(), x.input(0), x.input(1), x.input(2)); }
Matrix pow(const Operands& x) { return ops::pow(x.out(), x.matrix(), x.parameter(0).number()); }

Matrix clamp(const Operands& x) {
  const double lo = x.parameter(0).number();
  return ops::clamp(x.out(), x.matrix(), lo, x.parameter(1).number());
}

Operations elementwise() {
  Operations all{returning("add", "a, b", "alpha?, beta?", add, Kind::elementwise),
                 returning("where", "cond, a, b", "", where, Kind::elementwise),
                 returning("pow", "a", "p", pow, Kind::elementwise),
                 returning("clamp", "a", "lo, hi", clamp, Kind::elementwise)};
  for (const FormulaInfo& row : kFormulas) {
    if (row.visibility == Visibility::lua) all.push_back(from_formula(row.formula));
  }
  return all;
}

template <SoftmaxForm kForm>
Matrix softmax(const Operands& x) {
  return ops::softmax(x.out(), x.matrix(), kForm);
}

template <auto kOperation>
Matrix of_one(const Operands& x) {
  return kOperation(x.out(), x.matrix());
}

template <auto kOperation>
Matrix of_two(const Operands& x) {
  return kOperation(x.out(), x.matrix(0), x.matrix(1));
}

template <auto kOperation>
Matrix with_size(const Operands& x) {
  return kOperation(x.out(), x.matrix(), x.parameter(0).size());
}

template <auto kOperation>
Matrix with_indices(const Operands& x) {
  return kOperation(x.out(), x.matrix(), x.parameter(0).indices());
}

Matrix sum_rows_by(const Operands& x) {
  const Matrix idx = x.parameter(0).indices();
  return ops::sum_rows_by(x.out(), x.matrix(), idx, x.parameter(1).size());
}

Matrix rowsample(const Operands& x) {
  return ops::rowsample(x.out(), x.matrix(), x.call().session().random.key());
}

int push_sorted(const Operands& x, ops::Sorted sorted) {
  return x.call().push(std::move(sorted.values), std::move(sorted.indices));
}

int rowsort(const Operands& x) {
  const Argument descending = Options(x.parameter(0), {"descending"})["descending"];
  const bool reverses = descending.boolean_or(false);
  return push_sorted(x, ops::rowsort(x.matrix(), reverses ? Order::descending : Order::ascending));
}

int rowtopk(const Operands& x) {
  return push_sorted(x, ops::rowtopk(x.matrix(), x.parameter(0).size()));
}

Operations all_operations() {
  Operations all{
      returning("softmax", "a", "", softmax<SoftmaxForm::plain>),
      returning("logsoftmax", "a", "", softmax<SoftmaxForm::logarithm>),
      returning("softmax_grad", "grad, output", "", of_two<ops::softmax_grad>),
      returning("rowcumsum", "a", "", of_one<ops::rowcumsum>),
      returning("colcumsum", "a", "", of_one<ops::colcumsum>),
      returning("rowsample", "probabilities", "", rowsample),
      {"rowsort", "a", "opts?: SortOptions", "values, indices", Kind::without_out, rowsort},
      {"rowtopk", "a", "k: integer", "values, indices", Kind::without_out, rowtopk},
      returning("searchsorted", "sorted_row, a", "", of_two<ops::searchsorted>),
      returning("trans", "a", "", of_one<ops::trans>),
      returning("take_rows", "a", "idx: Indices", with_indices<ops::take_rows>),
      returning("take_cols", "a", "idx: Indices", with_indices<ops::take_cols>),
      returning("pick", "a", "idx: Indices", with_indices<ops::pick>),
      returning("sum_rows_by", "a", "idx: Indices, n: integer", sum_rows_by),
      returning("expand_frm", "a", "context: integer", with_size<ops::expand_frm>),
      returning("rearrange_frm", "a", "step: integer", with_size<ops::rearrange_frm>),
  };
  for (const Operations& family :
       {reductions(), elementwise(), product_operations(), normalize_operations(),
        training_operations(), attention_operations(), convolution_operations(),
        pooling_operations(), batch_norm_operations()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace

const std::vector<Operation>& catalogue() {
  // Never destroyed, since a Lua state may be closed after the statics are.
  static const Operations& all = *new Operations(all_operations());
  return all;
}

}  // namespace lumat::binding
