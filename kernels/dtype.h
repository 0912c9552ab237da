// The element types of matrices. Code asks this table about a dtype, or switches over all of them,
// so that a new row is never mistaken for one of the others.
#pragma once

#include <cstdint>

// X(enumerator, C++ type, name in Lua, kind, significant bits)
#define LUMAT_DTYPES(X)                  \
  X(float32, float, "float", real, 24)   \
  X(float64, double, "double", real, 53) \
  X(int64, Index, "int", integer, 63)    \
  X(float16, Half, "half", compact, 11)  \
  X(bfloat16, BFloat16, "bfloat16", compact, 8)

namespace lumat {

using Index = std::int64_t;

// The bits of 16-bit reals, which half.h converts.
struct Half {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

#define LUMAT_ENUMERATOR(dtype, ...) dtype,
enum class DType : std::uint8_t { LUMAT_DTYPES(LUMAT_ENUMERATOR) };
#undef LUMAT_ENUMERATOR

// Every kernel exists for the reals. Integers are only added, compared, moved and converted.
// Compact dtypes store weights: they are converted, and widened to float as products read them.
enum class DTypeKind : std::uint8_t { real, integer, compact };

struct DTypeTraits {
  const char* name;
  const char* cpp_type;
  Index size;
  DTypeKind kind;
  int significant_bits;
};

#define LUMAT_TRAITS(dtype, T, name, kind, bits) {name, #T, sizeof(T), DTypeKind::kind, bits},
inline constexpr DTypeTraits kDTypes[] = {LUMAT_DTYPES(LUMAT_TRAITS)};
#undef LUMAT_TRAITS
inline constexpr int kDTypeCount = sizeof kDTypes / sizeof kDTypes[0];

// For a C++ type that is not in the table, kDTypeOf does not compile.
template <class T>
struct DTypeOf;
#define LUMAT_DTYPE_OF(dtype, T, ...)             \
  template <>                                     \
  struct DTypeOf<T> {                             \
    static constexpr DType kValue = DType::dtype; \
  };
LUMAT_DTYPES(LUMAT_DTYPE_OF)
#undef LUMAT_DTYPE_OF
template <class T>
inline constexpr DType kDTypeOf = DTypeOf<T>::kValue;

#ifndef __CUDACC_RTC__  // the rest is for the host

constexpr const DTypeTraits& traits(DType dtype) { return kDTypes[static_cast<int>(dtype)]; }
constexpr Index element_size(DType dtype) { return traits(dtype).size; }
constexpr bool is_real(DType dtype) { return traits(dtype).kind == DTypeKind::real; }
constexpr bool is_compact(DType dtype) { return traits(dtype).kind == DTypeKind::compact; }
constexpr bool is_integer(DType dtype) { return traits(dtype).kind == DTypeKind::integer; }

// Calls action.operator()<T>() with the C++ type that dtype stands for.
template <class Action>
decltype(auto) with_element_type(DType dtype, Action&& action) {
#define LUMAT_CASE(dtype, T, ...) \
  case DType::dtype: return action.template operator()<T>();
  switch (dtype) { LUMAT_DTYPES(LUMAT_CASE) }
#undef LUMAT_CASE
  __builtin_unreachable();
}

#endif

}  // namespace lumat
