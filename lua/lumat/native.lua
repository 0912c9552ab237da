--- Loads the native module, and with it OpenMP.
---
--- By default OpenMP's threads spin for about 8 ms before they sleep. On a busy machine two of them
--- can land on one core, and then every operation takes that long. The only way to shorten the spin
--- is a variable that OpenMP reads as it loads, so it is set for that moment.
local ffi = require "ffi"

-- Under names of their own, which cannot clash with a script's declarations.
ffi.cdef [[
  int lumat_setenv(const char* name, const char* value, int overwrite) asm("setenv");
  int lumat_unsetenv(const char* name) asm("unsetenv");
]]

local SPINS = "10000" -- about a quarter of a millisecond

if os.getenv("GOMP_SPINCOUNT") or os.getenv("OMP_WAIT_POLICY") then
  return require "lumat.core"
end

ffi.C.lumat_setenv("GOMP_SPINCOUNT", SPINS, 0)
local loaded, core = pcall(require, "lumat.core")
ffi.C.lumat_unsetenv("GOMP_SPINCOUNT")
if not loaded then
  error(core, 0)
end
return core
