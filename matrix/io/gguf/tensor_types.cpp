#include "matrix/io/gguf/tensor_types.h"

namespace lumat::io {
namespace {

constexpr std::pair<std::uint32_t, Stored> kPlainGgufTypes[] = {
    {0, {Kind::real, 4}},        {1, {Kind::real, 2}},        {24, {Kind::signed_int, 1}},
    {25, {Kind::signed_int, 2}}, {26, {Kind::signed_int, 4}}, {27, {Kind::signed_int, 8}},
    {28, {Kind::real, 8}},       {30, {Kind::bfloat16, 2}}};

constexpr std::pair<std::uint32_t, const char*> kUnreadGgufTypes[] = {
    {9, "q8_1"},    {10, "q2_k"},    {11, "q3_k"},  {15, "q8_k"},   {16, "iq2_xxs"},
    {17, "iq2_xs"}, {18, "iq3_xxs"}, {19, "iq1_s"}, {21, "iq3_s"},  {22, "iq2_s"},
    {23, "iq4_xs"}, {29, "iq1_m"},   {34, "tq1_0"}, {35, "tq2_0"},  {39, "mxfp4"},
    {40, "nvfp4"},  {41, "q1_0"},    {42, "q2_0"},  {43, "f8_e4m3"}};

}  // namespace

GgufType gguf_type(std::uint32_t number) {
  for (const auto& [known, stored] : kPlainGgufTypes) {
    if (known == number) return stored;
  }
  for (std::size_t k = 0; k < std::size(kBlockFormats); ++k) {
    if (std::cmp_equal(kBlockFormats[k].gguf_type, number)) return static_cast<BlockFormat>(k);
  }
  for (const auto& [known, name] : kUnreadGgufTypes) {
    if (known == number) return name;
  }
  return join("number ", number);
}

std::uint32_t gguf_number(DType dtype) {
  for (const auto& [number, stored] : kPlainGgufTypes) {
    if (stored == stored_as(dtype)) return number;
  }
  fail("GGUF has no type for ", dtype);
}

std::string name_of(const GgufType& type) {
  if (const auto* stored = std::get_if<Stored>(&type)) return name_of(*stored);
  if (const auto* format = std::get_if<BlockFormat>(&type)) return traits(*format).name;
  return std::get<std::string>(type);
}

}  // namespace lumat::io
