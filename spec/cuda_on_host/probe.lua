-- Counts the stand-in's calls, and makes them fail. This module is false unless the GPU under test
-- is the stand-in.
local ffi = require "ffi"
local suite = require "spec.support.suite"

ffi.cdef [[
  extern struct {
    struct { int count, first_failing, last_failing; } launches, allocations, uploads, waits;
    double aligned_tensor_terms, other_terms;
  } cuda_on_host_probe;
  void cuda_on_host_unload_kernels(void);
]]

local is_stand_in, library, counters = pcall(function()
  local loaded = ffi.load(assert(suite.gpu and package.searchpath("lumat.cuda", package.cpath)))
  return loaded, loaded.cuda_on_host_probe
end)
if not is_stand_in then
  return false
end

local probe = { unload_kernels = library.cuda_on_host_unload_kernels }

-- How many calls of each kind the action makes. Kinds with none are left out.
function probe.counts_of(action)
  local counts = { launches = 0, allocations = 0, uploads = 0, waits = 0 }
  for kind in pairs(counts) do
    counters[kind].count = 0
  end
  action()
  for kind in pairs(counts) do
    counts[kind] = counters[kind].count > 0 and counters[kind].count or nil
  end
  return counts
end

-- The same, for an action that has been taken before.
function probe.warm_counts_of(action)
  local function run()
    action()
    collectgarbage()
  end
  run()
  run()
  local counts = probe.counts_of(run)
  -- Once in two megabytes of uploads, one waits for those of the two megabytes before.
  return counts.uploads and counts.waits and probe.counts_of(run) or counts
end

-- The share of the action's multiplications in cuBLAS that tensor cores could do at full speed.
function probe.aligned_tensor_share(action)
  counters.aligned_tensor_terms, counters.other_terms = 0, 0
  action()
  return counters.aligned_tensor_terms / (counters.aligned_tensor_terms + counters.other_terms)
end

-- Runs the action while the calls of one kind fail from the first-th to the last-th, or for good.
-- Returns whether one did, and the action's error if it had one.
function probe.failing(kind, first, last, action)
  local counter = counters[kind]
  counter.count, counter.first_failing, counter.last_failing = 0, first, last or 2 ^ 30
  local succeeded, message = pcall(action)
  counter.last_failing = 0
  return counter.count >= first, not succeeded and message or nil
end

return probe
