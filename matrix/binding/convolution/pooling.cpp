// Pooling, and the native steps of its gradients.
#include "matrix/ops/convolution/pooling.h"

#include "matrix/binding/catalogue.h"
#include "matrix/binding/convolution/windows.h"

namespace lumat::binding {
namespace {

ops::PoolingOptions pooling_options(const WindowOptions& options, Shape dilation, PoolKind kind) {
  const Shape size = options.size();
  const Shape kernel = options.pair("kernel", 1);
  const ops::Fit fit = options.flag_or("ceil_mode", false) ? ops::Fit::partial : ops::Fit::whole;
  return {size,
          sliding_window(kernel, options.pair_or("stride", 1, kernel),
                         options.pair_or("padding", 0, {0, 0}), dilation, fit),
          kind};
}

ops::PoolingOptions for_maxima(const Call& call, const Argument& opts) {
  const WindowOptions options(call, opts,
                              {"size", "kernel", "stride", "padding", "dilation", "ceil_mode"});
  return pooling_options(options, options.pair_or("dilation", 1, {1, 1}), PoolKind::max);
}

ops::PoolingOptions for_means(const Call& call, const Argument& opts) {
  const WindowOptions options(
      call, opts, {"size", "kernel", "stride", "padding", "ceil_mode", "count_include_pad"});
  const bool counts_padding = options.flag_or("count_include_pad", true);
  return pooling_options(
      options, {1, 1},
      counts_padding ? PoolKind::mean_with_padding : PoolKind::mean_without_padding);
}

template <auto kOptionsFor>
int pool(const Operands& x) {
  return push_images(x.call(), ops::pool(x.matrix(), kOptionsFor(x.call(), x.parameter(0))));
}

template <auto kOptionsFor>
int pool_grad(Call& call) {
  return call.push(ops::pool_grad(call.argument(1, "grad").matrix(), call.argument(2, "x").matrix(),
                                  call.argument(3, "the result").matrix(),
                                  kOptionsFor(call, call.argument(4, "opts"))));
}

constexpr Function kPoolingInternal[] = {
    {"max_pool2d_grad", 4, pool_grad<for_maxima>},
    {"avg_pool2d_grad", 4, pool_grad<for_means>},
};

}  // namespace

Operations pooling_operations() {
  constexpr Kind kKind = Kind::without_out;
  return {
      {"max_pool2d", "x", "opts: MaxPoolOptions", kImageResults, kKind, pool<for_maxima>},
      {"avg_pool2d", "x", "opts: AvgPoolOptions", kImageResults, kKind, pool<for_means>},
  };
}

void enter_pooling(lua_State* lua) { enter_functions(lua, Table::internal, kPoolingInternal); }

}  // namespace lumat::binding
