// Recurrent layers and the CTC loss, and the native steps of their gradients.
#include "matrix/binding/catalogue.h"

namespace lumat::binding {

Operations sequence_operations() { return {}; }

void enter_sequences(lua_State*) {}

}  // namespace lumat::binding
