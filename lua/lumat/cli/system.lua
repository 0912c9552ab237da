--- What the command needs of the operating system, and Lua's library lacks.
local ffi = require "ffi"

-- Under names of their own, which cannot clash with those of an example that loads this.
ffi.cdef [[
  int lumat_isatty(int descriptor) asm("isatty");
  intptr_t lumat_read(int descriptor, void* bytes, size_t count) asm("read");
  int lumat_fileno(void* file) asm("fileno");
  int lumat_fsync(int descriptor) asm("fsync");
  int lumat_flock(int descriptor, int kind) asm("flock");
  int lumat_symlink(const char* target, const char* path) asm("symlink");
  void* lumat_signal(int number, void* handler) asm("signal");
  const char* lumat_strerror(int number) asm("strerror");
]]
local C = ffi.C

local LOCK_EX, SIGINT, EEXIST, BYTES_AT_ONCE = 2, 2, 17, 2 ^ 16

local system = {}

---@return string
local function last_error()
  return ffi.string(C.lumat_strerror(ffi.errno()))
end

---@param name string
---@return string? value unless it is empty
function system.variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

--- As Hugging Face's tools read such a variable.
---@param name string
---@return boolean
function system.is_switched_on(name)
  return ({ ["1"] = true, ON = true, YES = true, TRUE = true })[(os.getenv(name) or ""):upper()]
    == true
end

---@param file string
---@param package string Debian's
---@return any
function system.library(file, package)
  local is_loaded, library = pcall(ffi.load, file)
  return is_loaded and library or error(("%s; install the package %s"):format(library, package), 0)
end

--- LuaJIT would turn Ctrl-C into an error, and only after the native call that is under way.
function system.end_at_interrupt()
  C.lumat_signal(SIGINT, nil)
end

---@param file file*
---@return boolean
function system.is_terminal(file)
  return C.lumat_isatty(C.lumat_fileno(file)) == 1
end

local buffer = ffi.new("char[?]", BYTES_AT_ONCE)

--- The bytes that are there, or "" at the end. It waits only if there are none.
---@param file file* which nothing else reads
---@return string? bytes
---@return string? problem
function system.read_some(file)
  local count = tonumber(C.lumat_read(C.lumat_fileno(file), buffer, BYTES_AT_ONCE))
  if count < 0 then
    return nil, last_error()
  end
  return ffi.string(buffer, count)
end

---@param path string
---@return string? contents unless it cannot be read
function system.contents(path)
  local file = io.open(path, "rb")
  local contents = file and file:read("*a")
  return file and file:close() and contents
end

---@param path string
---@return integer? bytes unless it cannot be read
function system.size(path)
  local file = io.open(path, "rb")
  local size = file and file:seek("end")
  return file and file:close() and size or nil
end

---@param path string
function system.touch(path)
  assert(io.open(path, "a")):close()
end

--- Closes a file once its bytes are on the disk.
---@param file file*
---@return string? problem
function system.close_durably(file)
  local _, problem = file:flush()
  problem = problem or C.lumat_fsync(C.lumat_fileno(file)) ~= 0 and last_error() or nil
  return select(2, file:close()) or problem
end

--- Makes a symbolic link, unless the path is a file or a link that leads to one.
---@param target string
---@param path string
function system.link(target, path)
  if not system.size(path) then
    os.remove(path)
    if C.lumat_symlink(target, path) ~= 0 and ffi.errno() ~= EEXIST then
      error(("cannot make the link %s: %s"):format(path, last_error()), 0)
    end
  end
end

--- Waits for the lock on a file, which lasts until the result is closed or the process ends.
---@param path string
---@return file*
function system.lock(path)
  local file = assert(io.open(path, "a"))
  if C.lumat_flock(C.lumat_fileno(file), LOCK_EX) ~= 0 then
    error(("cannot lock %s: %s"):format(path, last_error()), 0)
  end
  return file
end

return system
