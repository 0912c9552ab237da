#include "matrix/io/mapping.h"

#include <sys/mman.h>

namespace lumat::io {
namespace {

// A mapping takes whole pages, and a process may have only some 65,000 of them.
constexpr Index kLeastMappedBytes = 16384;

}  // namespace

std::optional<Matrix> map_matrix(const InputFile& file, Shape shape, DType dtype) {
  const Index bytes = shape.rows * shape.cols * element_size(dtype);
  if (bytes < kLeastMappedBytes || file.position() % element_size(dtype) != 0) return std::nullopt;
  file.check_not_shrunk();  // touching a page beyond its end would kill the process

  const Index lead = file.position() % sysconf(_SC_PAGESIZE);
  const Index length = lead + bytes;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                     file.descriptor().number(), file.position() - lead);
  if (pages == MAP_FAILED) return std::nullopt;
  // Lua's collector must run for dropped mappings too: they hold what was written to them, and
  // the disk space of a deleted file.
  cpu_pressure.in_use += length;
  std::shared_ptr<void> owner(pages, [length](void* first) {
    munmap(first, length);
    cpu_pressure.in_use -= length;
  });
  return Matrix({static_cast<char*>(pages) + lead, shape.rows, shape.cols, shape.cols, dtype},
                Device::cpu(), std::move(owner));
}

}  // namespace lumat::io
