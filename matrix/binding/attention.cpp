// attention, rope and rms_norm, and the native steps of their gradients.
#include "matrix/binding/catalogue.h"

namespace lumat::binding {

Operations attention_operations() { return {}; }

void enter_attention(lua_State*) {}

}  // namespace lumat::binding
