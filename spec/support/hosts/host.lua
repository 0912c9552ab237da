-- What a program that embeds Lua does, through the FFI: states, threads, forks and limits. It is
-- for the child processes of specs, and does not load lumat itself.
local ffi = require "ffi"

ffi.cdef [[
  void* luaL_newstate(void);
  void luaL_openlibs(void* state);
  int luaL_loadstring(void* state, const char* source);
  void lua_pushnumber(void* state, double number);
  int lua_pcall(void* state, int arguments, int results, int handler);
  const char* lua_tolstring(void* state, int position, size_t* length);
  double lua_tonumber(void* state, int position);
  void lua_close(void* state);

  int pthread_attr_init(void* attributes);
  int pthread_attr_setstacksize(void* attributes, size_t bytes);
  int pthread_create(uintptr_t* thread, void* attributes, uintptr_t start, void* argument);
  int pthread_join(uintptr_t thread, char** result);
  char* strdup(const char* text);

  int fork(void);
  int waitpid(int child, int* status, int options);
  int kill(int process, int signal);
  int getpid(void);
  int tgkill(int process, int thread, int signal);
  void* signal(int signal, void* handler);
  int pause(void);
  unsigned alarm(unsigned seconds);
  int usleep(unsigned microseconds);
  int getrlimit(int resource, uint64_t* limits);
  int setrlimit(int resource, const uint64_t* limits);
]]
local C = ffi.C

local RLIMIT_AS, SIGKILL, SIGUSR1 = 9, 9, 10
local CHILD_SECONDS = 60

local host = {}

io.stdout:setvbuf("no")

-- A new state in which `source` has run with the given numbers. Its result is on the stack.
function host.open_state(source, ...)
  local state = C.luaL_newstate()
  C.luaL_openlibs(state)
  local status = C.luaL_loadstring(state, source)
  for _, number in ipairs { ... } do
    C.lua_pushnumber(state, number)
  end
  if status ~= 0 or C.lua_pcall(state, select("#", ...), 1, 0) ~= 0 then
    error(ffi.string(C.lua_tolstring(state, -1, nil)))
  end
  return state
end

function host.close_state(state)
  C.lua_close(state)
end

-- A callback of the new state is the thread's start routine.
local THREAD = [[
  local ffi, _ = require "ffi", require "spec.support.hosts.host"
  local work, number = assert(loadstring(%q)), ...
  local start = ffi.cast("char* (*)(void*)", function()
    return ffi.C.strdup(tostring((select(2, pcall(work, number)))))
  end)
  return tonumber(ffi.cast("uintptr_t", start))
]]

-- Runs `source` in a state and a thread of its own, with a number as `...`. Returns a function
-- that waits for the thread, closes the state, and gives what `source` returned or raised, as text.
function host.start_thread(source, number, stack_bytes)
  local state = host.open_state(THREAD:format(source), number or 0)
  local thread, attributes = ffi.new("uintptr_t[1]"), ffi.new("uint64_t[8]")
  C.pthread_attr_init(attributes)
  assert(not stack_bytes or C.pthread_attr_setstacksize(attributes, stack_bytes) == 0)
  assert(C.pthread_create(thread, attributes, C.lua_tonumber(state, -1), nil) == 0)
  return function()
    local result = ffi.new("char*[1]")
    assert(C.pthread_join(thread[0], result) == 0)
    host.close_state(state)
    return ffi.string(result[0])
  end
end

-- Starts a process that prints what `work` returns or raises, and that an alarm ends if it hangs.
-- It leaves through exit, so that the libraries' own clean-up runs in it too.
function host.fork(work)
  local child = C.fork()
  if child == 0 then
    C.alarm(CHILD_SECONDS)
    print((select(2, pcall(work))))
    os.exit(0, true)
  end
  assert(child > 0, "cannot fork")
  return child
end

local function status_of(child)
  local status = ffi.new("int[1]")
  assert(C.waitpid(child, status, 0) == child)
  return status[0]
end

function host.in_child(work)
  assert(status_of(host.fork(work)) == 0, "the child hung or crashed")
end

function host.kill(child)
  C.kill(child, SIGKILL)
  assert(status_of(child) == SIGKILL, "the child ended before it was killed")
end

function host.sleep(seconds)
  C.usleep(seconds * 1e6)
end

-- A number from /proc/self/status, such as "Threads", or "VmRSS" in kB; or from a thread's.
function host.status(field, thread)
  local file = assert(io.open(("/proc/%s/status"):format(thread or "self")))
  local value = file:read("*a"):match(field .. ":%s*(%d+)")
  file:close()
  return tonumber(value)
end

-- The numbers of this process's threads, as keys.
function host.threads()
  local threads = {}
  for name in require("lfs").dir("/proc/self/task") do
    if tonumber(name) then
      threads[tonumber(name)] = true
    end
  end
  return threads
end

function host.thread_status(thread)
  local file = assert(io.open(("/proc/self/task/%d/stat"):format(thread)))
  local state, page_faults = file:read("*a"):match("%) (%a)" .. (" %S+"):rep(6) .. " (%d+)")
  file:close()
  return { state = state, page_faults = tonumber(page_faults) }
end

-- Stops a thread for good, in a signal handler that never returns.
function host.freeze(thread)
  C.signal(SIGUSR1, C.pause)
  assert(C.tgkill(C.getpid(), thread, SIGUSR1) == 0)
end

function host.open_files()
  local count = 0
  for _ in require("lfs").dir("/proc/self/fd") do
    count = count + 1
  end
  return count
end

-- Caps the address space at so many megabytes beyond what is mapped now, or lifts the cap.
function host.leave_room(megabytes)
  local limits = ffi.new("uint64_t[2]")
  assert(C.getrlimit(RLIMIT_AS, limits) == 0)
  limits[0] = megabytes and (host.status("VmSize") + megabytes * 1024) * 1024 or limits[1]
  assert(C.setrlimit(RLIMIT_AS, limits) == 0)
end

return host
