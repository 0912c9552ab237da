--- Notes how late the frames of a game end. It has 60 a second, and each takes 5 ms of computing.
local activities = require "bench.hosts.delays.activities"
local ffi = require "ffi"
local love = rawget(_G, "love")

ffi.cdef "int clock_gettime(int clock, int64_t* seconds_and_nanoseconds);"

local FRAME, WORK, IDLE_FRAMES = 1 / 60, 0.005, 120
local CLOCK_THREAD_CPUTIME_ID = 3

local function computed_seconds()
  local time = ffi.new("int64_t[2]")
  ffi.C.clock_gettime(CLOCK_THREAD_CPUTIME_ID, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

local function compute()
  local finish = computed_seconds() + WORK
  repeat
  until computed_seconds() >= finish
end

local story = coroutine.wrap(function()
  for _ = 1, IDLE_FRAMES do
    coroutine.yield()
  end
  activities.run(function(job)
    while not job:ready() do
      job:read()
      coroutine.yield()
    end
    job:result()
  end)
  return 0 -- the exit status
end)

function love.run()
  local due = love.timer.getTime()
  return function()
    local status = story()
    compute()
    local now = love.timer.getTime()
    activities.note(now - due - WORK)
    due = math.max(due + FRAME, now)
    love.timer.sleep(due - now)
    return status
  end
end
