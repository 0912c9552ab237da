// The options and results that convolution and pooling share.
#pragma once

#include "matrix/binding/forms.h"
#include "matrix/ops/convolution/images.h"

namespace lumat::binding {

inline constexpr std::string_view kImageResults = "result, size: ImageSize";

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

inline ops::Window sliding_window(Shape kernel, Shape stride, Shape padding, Shape dilation,
                                  ops::Fit fit) {
  return {{kernel.rows, stride.rows, padding.rows, dilation.rows},
          {kernel.cols, stride.cols, padding.cols, dilation.cols},
          fit};
}

inline int push_numbers(const Call& call, std::span<const Index> numbers) {
  lua_createtable(call.lua(), static_cast<int>(numbers.size()), 0);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    call.push(numbers[i]);
    lua_rawseti(call.lua(), -2, static_cast<int>(i + 1));
  }
  return 1;
}

inline int push_images(const Call& call, ops::ImageResult images) {
  call.push(std::move(images.matrix));
  return 1 + push_numbers(call, std::array{images.size.rows, images.size.cols});
}

}  // namespace lumat::binding
