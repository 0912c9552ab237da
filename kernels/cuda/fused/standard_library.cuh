// NVRTC comes without a standard library. This is the part of one that lumat's device code uses,
// and each standard header that it includes leads here.
#pragma once

namespace std {

using uint8_t = unsigned char;
using int64_t = long;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

// Only reductions that generated code does not use ask for these.
template <class T>
struct numeric_limits;

using ::abs, ::cos, ::erf, ::erfc, ::exp, ::floor, ::fma, ::fmax, ::fmin, ::isnan, ::log, ::pow,
    ::sin, ::sqrt, ::tanh;

}  // namespace std
