// Loading files.
#include <filesystem>

#include "matrix/binding/call.h"
#include "matrix/io/idx.h"

namespace lumat::binding {
namespace {

// IDX has no one extension: MNIST's files end in -idx3-ubyte.gz.
bool is_named_as_idx(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  return name.find(".idx") != std::string::npos || name.find("-idx") != std::string::npos;
}

int load(Call& call) {
  static constexpr std::array<std::string_view, 1> kFormats{"idx"};
  const std::string path(call.argument(1, "path").text());
  const Options options(call.argument(2, "opts"), {"dtype", "device", "format"});
  if (options["format"].given()) {
    options["format"].choice(kFormats);
  } else if (!is_named_as_idx(path)) {
    fail(path, R"(: the name does not tell the format; give it as opts.format, such as "idx")");
  }
  const Placement asked = options.placement();
  const Matrix matrix =
      io::load_idx(path, options["dtype"].given() ? std::optional(asked.dtype) : std::nullopt);
  return call.push(ops::to(matrix, {matrix.dtype(), asked.device}));
}

constexpr Function kFiles[] = {{"load", 2, load}};

}  // namespace

void enter_files(lua_State* lua) { enter_functions(lua, Table::module, kFiles); }

}  // namespace lumat::binding
