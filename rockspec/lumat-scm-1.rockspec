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
-- The command also needs argparse, and chat templates LPeg, as rocks or as Debian's lua-argparse and
-- lua-lpeg. They are not listed here, since LuaRocks would not see Debian's and need the network.
dependencies = { "lua == 5.1" }

-- LuaRocks's own "cmake" type would compile one file at a time.
build = {
  type = "command",
  build_command = [[
    cmake -S . -B build/rock -DLUMAT_LUA_DIR="$(LUADIR)" -DLUMAT_LIB_DIR="$(LIBDIR)" \
      -DLUMAT_DOC_DIR=doc -DCMAKE_INSTALL_PREFIX="$(PREFIX)" &&
    cmake --build build/rock --parallel `nproc`]],
  install_command = "cmake --install build/rock",
}
