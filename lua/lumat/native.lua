--- Loads the native module, and with it OpenMP and OpenBLAS, which set themselves up as they load.
local ffi = require "ffi"

-- Under names of their own, which cannot clash with a script's declarations.
ffi.cdef [[
  extern char lumat_single_threaded asm("__libc_single_threaded");
  int lumat_setenv(const char* name, const char* value, int overwrite) asm("setenv");
  int lumat_unsetenv(const char* name) asm("unsetenv");
  void* lumat_dlopen(const char* path, int flags) asm("dlopen");
  int lumat_processors(void) asm("get_nprocs_conf");
  intptr_t lumat_mmap(void* at, size_t bytes, int access, int flags, int file, long offset)
    asm("mmap");
  int lumat_munmap(intptr_t at, size_t bytes) asm("munmap");
]]
local C = ffi.C

local SPINS = "10000" -- about a quarter of a millisecond
local MB_OF_CODE, MB_PER_THREAD, MOST_THREADS = 64, 128, 64
local RTLD_LAZY_NOLOAD, PROT_NONE, MAP_PRIVATE_ANONYMOUS = 0x5, 0, 0x22

--- OpenBLAS maps a buffer for each thread, and tries for ever if there is no room.
local function check_address_space()
  local threads = math.min(C.lumat_processors(), MOST_THREADS)
  local requested = (os.getenv("OMP_NUM_THREADS") or ""):match("^[1-9]%d*")
  local megabytes = MB_OF_CODE + MB_PER_THREAD * math.min(threads, tonumber(requested) or threads)
  local trial = C.lumat_mmap(nil, megabytes * 2 ^ 20, PROT_NONE, MAP_PRIVATE_ANONYMOUS, -1, 0)
  if trial == -1 then
    local message = "lumat: out of memory: loading takes %d MB of address space, %d for each "
      .. "thread; raise the limit (ulimit -v) or lower OMP_NUM_THREADS"
    error(message:format(megabytes, MB_PER_THREAD), 0)
  end
  C.lumat_munmap(trial, megabytes * 2 ^ 20)
end

if C.lumat_dlopen("libopenblas.so.0", RTLD_LAZY_NOLOAD) == nil then
  check_address_space()
end

-- By default OpenMP's threads spin for about 8 ms before they sleep. On a busy machine two of them
-- can land on one core, and then every operation takes that long. The only way to shorten the spin
-- is a variable, which is safe to set only while no other thread can be reading the environment.
if C.lumat_single_threaded == 0 or os.getenv("GOMP_SPINCOUNT") or os.getenv("OMP_WAIT_POLICY") then
  return require "lumat.core"
end

C.lumat_setenv("GOMP_SPINCOUNT", SPINS, 0)
local loaded, core = pcall(require, "lumat.core")
C.lumat_unsetenv("GOMP_SPINCOUNT")
if not loaded then
  error(core, 0)
end
return core
