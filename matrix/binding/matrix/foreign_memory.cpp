// The native half of m:data() and lumat.wrap. Addresses pass as numbers, and
// lua/lumat/foreign_memory.lua turns them into FFI pointers and back.
#include "matrix/binding/call.h"

namespace lumat::binding {
namespace {

constexpr Index kHighestAddress = Index{1} << 53;

int data(Call& call) { return call.push(reinterpret_cast<std::uintptr_t>(call.self().data())); }

// wrap(address, dtype of the pointer or nil, nrow, ncol, opts)
int wrap(Call& call) {
  const Index address = call.argument(1, "the address").whole(0, kHighestAddress);
  const Argument pointee = call.argument(2, "the pointer's dtype");
  const Shape shape{call.argument(3, "nrow").size(), call.argument(4, "ncol").size()};
  const Options options(call.argument(5, "opts"), {"dtype", "device", "stride", "owner"});
  if (!pointee.given() && !options["dtype"].given()) fail("an untyped pointer needs opts.dtype");
  const Placement placement =
      options.placement_or({pointee.given() ? pointee.dtype() : DType::float32, &Device::cpu()});
  if (pointee.given() && pointee.dtype() != placement.dtype) {
    fail("the pointer is to ", pointee.dtype(), ", but opts.dtype is ", placement.dtype);
  }
  const Index stride =
      options["stride"].given() ? options["stride"].whole(shape.cols, kMaxSize) : shape.cols;
  size_product(shape.rows, stride);
  if (address == 0 && shape.rows > 0 && shape.cols > 0) fail("the pointer is null");
  if (address % element_size(placement.dtype) != 0) {
    fail("the pointer must be aligned to ", element_size(placement.dtype), " bytes");
  }
  void* first = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  // The storage holds nothing, but its count of holders tells Lua when to let go of the owner.
  const Matrix matrix({first, shape.rows, shape.cols, stride, placement.dtype}, *placement.device,
                      std::make_shared<char>());
  return call.push(matrix, matrix);
}

int allocate_pinned(Call& call) {
  Backend& backend = call.argument(1, "the device").device().backend();
  void* block = backend.allocate_pinned(call.argument(2, "bytes").size());
  return call.push(reinterpret_cast<std::uintptr_t>(block));
}

constexpr Function kForeignMemoryInternal[] = {
    {"allocate_pinned", 2, allocate_pinned}, {"data", 1, data}, {"wrap", 5, wrap}};
constexpr Function kStride{"stride", 1, [](Call& call) { return call.push(call.self().stride()); }};

}  // namespace

void enter_foreign_memory(lua_State* lua) {
  enter_functions(lua, Table::internal, kForeignMemoryInternal);
  enter_function(lua, Table::matrix_methods, kStride);
}

}  // namespace lumat::binding
