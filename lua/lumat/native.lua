--- Loads the native module, and with it OpenBLAS, which takes memory and threads as it loads.
local ffi = require "ffi"

-- Under names of their own, which cannot clash with a script's declarations.
ffi.cdef [[
  void* lumat_dlopen(const char* path, int flags) asm("dlopen");
  int lumat_processors(void) asm("get_nprocs_conf");
  intptr_t lumat_mmap(void* at, size_t bytes, int access, int flags, int file, long offset)
    asm("mmap");
  int lumat_munmap(intptr_t at, size_t bytes) asm("munmap");
]]
local C = ffi.C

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
      .. "thread; raise the limit (ulimit -v) or lower OMP_NUM_THREADS [cause: out_of_memory]"
    error(message:format(megabytes, MB_PER_THREAD), 0)
  end
  C.lumat_munmap(trial, megabytes * 2 ^ 20)
end

-- An OpenBLAS that is there already has its buffers, and the host may be using its threads.
if C.lumat_dlopen("libopenblas.so.0", RTLD_LAZY_NOLOAD) ~= nil then
  return require "lumat.core"
end

check_address_space()
local core = require "lumat.core"
core.internal.dismiss_blas_threads()
return core
