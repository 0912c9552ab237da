#include "matrix/binding/session.h"

#include <cstdlib>

namespace lumat::binding {

Device& Session::default_device() {
  if (chosen_device != nullptr) return *chosen_device;
  const char* name = std::getenv("LUMAT_DEVICE");
  try {
    chosen_device = name == nullptr || *name == '\0' ? &Device::cpu() : &Device::named(name);
  } catch (const Error& error) {
    fail("LUMAT_DEVICE: ", error.what());
  }
  return *chosen_device;
}

}  // namespace lumat::binding
