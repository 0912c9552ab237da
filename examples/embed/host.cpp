// A C++ program that lends its own buffer to a Lua script, and reads the result back from it.
#include <array>
#include <cstdio>
#include <lua.hpp>
#include <memory>

namespace {

constexpr int kRows = 2;
constexpr int kCols = 3;

// Calls the script with the buffer's address and shape. On failure the message is on the stack.
bool run_script(lua_State* lua, const char* path, float* buffer) {
  if (luaL_loadfile(lua, path) != 0) return false;
  lua_pushlightuserdata(lua, buffer);
  lua_pushinteger(lua, kRows);
  lua_pushinteger(lua, kCols);
  return lua_pcall(lua, 3, 0, 0) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: embed SCRIPT, such as examples/embed/softmax.lua\n", stderr);
    return 2;
  }
  // Declared first, the buffer outlives the state and any matrix over it.
  std::array<float, kRows * kCols> scores{1, 2, 3, 0, 0, 0};
  const std::unique_ptr<lua_State, decltype(&lua_close)> lua(luaL_newstate(), lua_close);
  luaL_openlibs(lua.get());

  if (!run_script(lua.get(), argv[1], scores.data())) {
    const char* message = lua_tostring(lua.get(), -1);
    std::fprintf(stderr, "%s\n", message != nullptr ? message : "the script failed");
    return 1;
  }
  for (int k = 0; k < kRows * kCols; ++k) {
    std::printf("%.4f%c", scores[k], (k + 1) % kCols == 0 ? '\n' : ' ');
  }
}
