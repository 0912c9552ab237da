// Numbers as text, the same in every locale.
#pragma once

#include <algorithm>
#include <cctype>

#include "kernels/elements.h"
#include "matrix/io/common.h"

namespace lumat::io {

// Readers take a word of this length to be no number.
inline constexpr std::size_t kLongestNumber = 400;

// std::from_chars, with a short cut for a double of up to 15 digits and no exponent: those digits
// and their power of ten are both exact, so one division rounds correctly.
template <class T>
std::from_chars_result read_number(const char* first, const char* end, T& value) {
  if constexpr (std::is_same_v<T, double>) {
    static constexpr std::array kPowers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                        1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const bool is_negative = first != end && *first == '-';
    const char* next = first + is_negative;
    std::uint64_t digits = 0;
    const auto take_digits = [&] {
      const char* const start = next;
      for (; next != end && *next >= '0' && *next <= '9'; ++next)
        digits = 10 * digits + (*next - '0');
      return next - start;
    };
    const Index whole = take_digits();
    const bool has_point = next != end && *next == '.';
    next += has_point;
    const Index decimals = take_digits();
    const bool has_exponent = next != end && (*next == 'e' || *next == 'E');
    if (whole > 0 && whole + decimals < std::ssize(kPowers) && !has_exponent) {
      value = static_cast<double>(digits) / kPowers[decimals] * (1 - 2 * int{is_negative});
      return {next, std::errc()};
    }
  }
  return std::from_chars(first, end, value);
}

// The number that the whole text spells, if a T can hold it. What is too small for a T is 0.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end()) return value;
  if constexpr (std::is_integral_v<T>) {
    // Such as 3.0 and 1e6, as far as a double tells whole numbers apart.
    const double real = parse_number<double>(text).value_or(0.5);
    if (std::abs(real) < 0x1p53 && real == std::trunc(real)) return static_cast<T>(real);
  } else if (error == std::errc::result_out_of_range && end == text.end()) {
    long double wide = 1;
    std::from_chars(text.begin(), text.end(), wide);
    if (std::abs(wide) < 1) return static_cast<T>(wide);
  }
  return std::nullopt;
}

// Why parse_number refused the text.
inline std::string number_fault(std::string_view text, DType dtype) {
  double value = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), value).ptr == text.end();
  if (is_number) return join(excerpt(text), " does not fit the dtype ", dtype);
  // A typographic minus or a no-break space is hard to see.
  const bool is_ascii = std::all_of(text.begin(), text.end(), isascii);
  return join(excerpt(text), " is not a number",
              is_ascii ? "" : " (it has characters beyond ASCII)");
}

// Appends a row of a CPU matrix, each number as the shortest text that reads back as it.
inline void append_row(std::string& text, const Matrix& matrix, Index row, char delimiter) {
  with_element_type(matrix.dtype(), [&]<class T>() {
    const T* values = matrix.data<T>() + row * matrix.stride();
    std::array<char, 32> digits{};
    for (Index j = 0; j < matrix.cols(); ++j) {
      const auto value = convert_element<Widened<T>>(values[j]);
      if (j > 0) text += delimiter;
      if (std::isnan(value)) {
        text += "nan";
      } else {
        text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
      }
    }
  });
}

// Calls read.operator()<T>() with the type to parse for that dtype: double for a 16-bit one.
template <class Read>
auto with_parsed_type(DType dtype, Read read) {
  return with_element_type(dtype, [&]<class T>() {
    return read.template operator()<std::conditional_t<kIs16Bits<T>, double, T>>();
  });
}

}  // namespace lumat::io
