rockspec_format = "3.0"
package = "lumat"
version = "scm-1"

-- `luarocks make` builds the checkout and ignores this. For `luarocks build`, name your clone.
source = { url = "git+file:///usr/local/src/lumat" }

description = {
  summary = "A fast, accurate matrix for LuaJIT that runs on the CPU or a CUDA GPU",
  license = "MIT",
}

supported_platforms = { "linux" }
-- Chat templates also need LPeg, from the rock lpeg or Debian's lua-lpeg. It is loaded at first use
-- and is not listed here, since LuaRocks would not see Debian's and would need the network.
dependencies = { "lua == 5.1" }

-- LuaRocks's own "cmake" type would compile one file at a time.
build = {
  type = "command",
  build_command = [[
    cmake -S . -B build/rock -DLUMAT_LUA_DIR="$(LUADIR)" -DLUMAT_LIB_DIR="$(LIBDIR)" &&
    cmake --build build/rock --parallel `nproc`]],
  install_command = "cmake --install build/rock",
  copy_directories = { "docs", "examples" },
}
