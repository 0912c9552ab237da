// Sound files, for lumat.audio.
#include "matrix/binding/catalogue.h"

namespace lumat::binding {

void enter_sound(lua_State*) {}

}  // namespace lumat::binding
