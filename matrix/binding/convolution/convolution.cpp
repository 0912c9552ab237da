// Convolution, and the native steps of its gradients.
#include "matrix/ops/convolution/convolution.h"

#include "matrix/binding/catalogue.h"
#include "matrix/binding/convolution/windows.h"

namespace lumat::binding {
namespace {

ops::ConvolutionOptions convolution_options(const Call& call, const WindowOptions& options) {
  static constexpr std::array<std::string_view, 2> kPaddings{"same", "valid"};
  const Shape kernel = options.pair("kernel", 1);
  const Shape stride = options.pair_or("stride", 1, {1, 1});
  const Shape dilation = options.pair_or("dilation", 1, {1, 1});
  const bool is_named = options["padding"].type() == LUA_TSTRING;
  const bool keeps_size = is_named && options["padding"].choice(kPaddings) == 0;
  if (keeps_size && stride != Shape{1, 1}) fail(R"(padding = "same" needs a stride of 1)");
  Shape padding = is_named ? Shape{0, 0} : options.pair_or("padding", 0, {0, 0});
  if (keeps_size)
    padding = {(kernel.rows - 1) * dilation.rows / 2, (kernel.cols - 1) * dilation.cols / 2};
  return {sliding_window(kernel, stride, padding, dilation,
                         keeps_size ? ops::Fit::same : ops::Fit::whole),
          options["groups"].given() ? options["groups"].whole(1, kMaxSize) : 1, call.factors()};
}

ops::Convolver for_images(const Call& call, const Matrix& x, const Matrix& weight,
                          const Argument& opts) {
  const WindowOptions options(call, opts,
                              {"size", "kernel", "stride", "padding", "dilation", "groups"});
  return {x, weight, options.size(), convolution_options(call, options)};
}

ops::Convolver for_sequences(const Call& call, const Matrix& x, const Matrix& weight,
                             const Argument& opts) {
  const WindowOptions options(
      call, opts, {"lengths", "kernel", "stride", "padding", "dilation", "groups"}, false);
  return {x, weight, options["lengths"].lengths(), convolution_options(call, options)};
}

int conv2d(const Operands& x) {
  const auto convolver = for_images(x.call(), x.matrix(), x.parameter(0).matrix(), x.parameter(2));
  const Images& images = convolver.result_images();
  return push_images(x.call(), {convolver.result(x.parameter(1).matrix_or_null()),
                                {images.height(), images.width}});
}

int conv1d(const Operands& x) {
  const auto convolver =
      for_sequences(x.call(), x.matrix(), x.parameter(0).matrix(), x.parameter(2));
  const Sequences& sequences = convolver.result_images().lines;
  std::vector<Index> lengths(sequences.count);
  for (Index k = 0; k < sequences.count; ++k) lengths[k] = sequences.length(k);
  x.result(convolver.result(x.parameter(1).matrix_or_null()));
  return 1 + push_numbers(x.call(), lengths);
}

// Takes grad, x, weight and opts.
template <auto kConvolverFor, auto kGradient>
int convolution_grad(Call& call) {
  const ops::Convolver convolver =
      kConvolverFor(call, call.argument(2, "x").matrix(), call.argument(3, "weight").matrix(),
                    call.argument(4, "opts"));
  return call.push((convolver.*kGradient)(call.argument(1, "grad").matrix()));
}

constexpr Function kConvolutionInternal[] = {
    {"conv2d_input_grad", 4, convolution_grad<for_images, &ops::Convolver::input_grad>},
    {"conv2d_weight_grad", 4, convolution_grad<for_images, &ops::Convolver::weight_grad>},
    {"conv1d_input_grad", 4, convolution_grad<for_sequences, &ops::Convolver::input_grad>},
    {"conv1d_weight_grad", 4, convolution_grad<for_sequences, &ops::Convolver::weight_grad>},
};

}  // namespace

Operations convolution_operations() {
  constexpr Kind kKind = Kind::without_out;
  return {
      {"conv2d", "x", "weight: Matrix, bias?: Matrix, opts: Conv2dOptions", kImageResults, kKind,
       conv2d},
      {"conv1d", "x", "weight: Matrix, bias?: Matrix, opts: Conv1dOptions",
       "result, lengths: integer[]", kKind, conv1d},
  };
}

void enter_convolution(lua_State* lua) {
  enter_functions(lua, Table::internal, kConvolutionInternal);
}

}  // namespace lumat::binding
