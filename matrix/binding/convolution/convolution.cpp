// Convolution, pooling and batch normalization, and the native steps of their gradients.
#include "matrix/ops/convolution/convolution.h"

#include "matrix/binding/catalogue.h"
#include "matrix/ops/convolution/pooling.h"
#include "matrix/ops/normalize/batch_norm.h"

namespace lumat::binding {
namespace {

// Reads the options that describe a window: for images a pair or one number for both axes, and for
// sequences a number.
class WindowOptions : public Options {
 public:
  WindowOptions(const Call& call, const Argument& table, std::initializer_list<const char*> keys,
                bool for_images = true)
      : Options(table, keys), call_(call), for_images_(for_images) {}

  Shape size() const {
    if ((*this)["size"].type() != LUA_TTABLE) (*this)["size"].reject("{height, width}");
    return pair("size", 1);
  }

  Shape pair(const char* key, Index least) const {
    const Argument value = (*this)[key];
    if (!for_images_ || value.type() != LUA_TTABLE) {
      const Index number = value.whole(least, ops::kMaxWindow);
      return {number, for_images_ ? number : least};
    }
    if (value.list_length() != 2) fail(key, " must have two entries, got ", value.list_length());
    const auto entry = [&](int position) {
      lua_rawgeti(call_.lua(), value.position(), position);
      const Index number =
          call_.top(join("each entry of ", key).c_str()).whole(least, ops::kMaxWindow);
      lua_pop(call_.lua(), 1);
      return number;
    };
    return {entry(1), entry(2)};
  }

  Shape pair_or(const char* key, Index least, Shape fallback) const {
    return (*this)[key].given() ? pair(key, least) : fallback;
  }

  bool flag_or(const char* key, bool fallback) const {
    return (*this)[key].given() ? (*this)[key].boolean() : fallback;
  }

 private:
  const Call& call_;
  bool for_images_;
};

ops::Window window_of(Shape kernel, Shape stride, Shape padding, Shape dilation, ops::Fit fit) {
  return {{kernel.rows, stride.rows, padding.rows, dilation.rows},
          {kernel.cols, stride.cols, padding.cols, dilation.cols},
          fit};
}

int push_numbers(const Call& call, std::span<const Index> numbers) {
  lua_createtable(call.lua(), static_cast<int>(numbers.size()), 0);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    call.push(numbers[i]);
    lua_rawseti(call.lua(), -2, static_cast<int>(i + 1));
  }
  return 1;
}

int push_images(const Call& call, ops::ImageResult images) {
  call.push(std::move(images.matrix));
  return 1 + push_numbers(call, std::array{images.size.rows, images.size.cols});
}

// Convolution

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
  return {
      window_of(kernel, stride, padding, dilation, keeps_size ? ops::Fit::same : ops::Fit::whole),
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

// Pooling

ops::PoolingOptions pooling_options(const WindowOptions& options, Shape dilation, PoolKind kind) {
  const Shape size = options.size();
  const Shape kernel = options.pair("kernel", 1);
  const ops::Fit fit = options.flag_or("ceil_mode", false) ? ops::Fit::partial : ops::Fit::whole;
  return {size,
          window_of(kernel, options.pair_or("stride", 1, kernel),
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

// Batch normalization

int batch_norm(const Operands& x) {
  ops::BatchNormed normed =
      ops::batch_norm(x.matrix(), x.parameter(0).matrix(), x.parameter(1).matrix(),
                      x.parameter(2).number_or(ops::kBatchNormEpsilon),
                      x.parameter(3).matrix_or_null(), x.parameter(4).matrix_or_null());
  return x.call().push(std::move(normed.result), std::move(normed.moments));
}

int batch_norm_grad(Call& call) {
  ops::BatchNormGradients gradients = ops::batch_norm_grad(
      call.argument(1, "grad").matrix(), call.argument(2, "x").matrix(),
      call.argument(3, "gain").matrix(), call.argument(4, "moments").matrix(),
      {call.argument(5, "eps").number_or(ops::kBatchNormEpsilon),
       call.argument(6, "moments_are_of_x").boolean(), call.argument(7, "wants_x").boolean()});
  return call.push(std::move(gradients.x), std::move(gradients.gain), std::move(gradients.bias));
}

constexpr Function kConvolutionInternal[] = {
    {"conv2d_input_grad", 4, convolution_grad<for_images, &ops::Convolver::input_grad>},
    {"conv2d_weight_grad", 4, convolution_grad<for_images, &ops::Convolver::weight_grad>},
    {"conv1d_input_grad", 4, convolution_grad<for_sequences, &ops::Convolver::input_grad>},
    {"conv1d_weight_grad", 4, convolution_grad<for_sequences, &ops::Convolver::weight_grad>},
    {"max_pool2d_grad", 4, pool_grad<for_maxima>},
    {"avg_pool2d_grad", 4, pool_grad<for_means>},
    {"batch_norm_grad", 7, batch_norm_grad},
};

}  // namespace

Operations convolution_operations() {
  constexpr Kind kKind = Kind::without_out;
  constexpr std::string_view kImages = "result, size: ImageSize";
  return {
      {"conv2d", "x", "weight: Matrix, bias?: Matrix, opts: Conv2dOptions", kImages, kKind, conv2d},
      {"conv1d", "x", "weight: Matrix, bias?: Matrix, opts: Conv1dOptions",
       "result, lengths: integer[]", kKind, conv1d},
      {"max_pool2d", "x", "opts: MaxPoolOptions", kImages, kKind, pool<for_maxima>},
      {"avg_pool2d", "x", "opts: AvgPoolOptions", kImages, kKind, pool<for_means>},
      {"batch_norm", "x", "gain: Matrix, bias: Matrix, eps?, mean?: Matrix, var?: Matrix",
       "result, moments", kKind, batch_norm},
  };
}

void enter_convolution(lua_State* lua) {
  enter_functions(lua, Table::internal, kConvolutionInternal);
}

}  // namespace lumat::binding
