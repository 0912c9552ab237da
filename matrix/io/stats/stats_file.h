// Column statistics as a safetensors file, whose layout docs/files.md gives, or in Kaldi's files.
#pragma once

#include <variant>

#include "matrix/io/common.h"
#include "matrix/ops/normalize/normalize.h"

namespace lumat::io {

// Such as one for each speaker.
using StatsByName = std::map<std::string, ops::Stats>;
using SavedStats = std::variant<ops::Stats, StatsByName>;

SavedStats load_stats(const std::string& name);
// Writes one of Kaldi's archives if the name has a prefix such as ark:.
void save_stats(const std::string& name, const SavedStats& saved);

}  // namespace lumat::io
