-- Jobs of several ranks on this machine, which talk through shared memory and the loopback alone.
local busted = require "busted"
local suite = require "spec.support.suite"

local job = {}

local MPIRUN = table.concat({
  "timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none",
  "--mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader",
  "--mca btl_vader_single_copy_mechanism none", -- which containers forbid
  "--mca mpi_yield_when_idle 1",
  "--mca odls_base_sigkill_timeout 0", -- or each failed job takes two seconds more
}, " ")

job.HUNG = 124

-- Describes body(), which is pending where lumat was built without MPI.
function job.describe(title, body)
  if package.searchpath("lumat.mpi", package.cpath) then
    busted.describe(title, body)
  else
    busted.pending(title .. " needs a build with MPI", body)
  end
end

-- Runs `luajit arguments` on each rank. Returns all that the job printed, and its exit status.
function job.run(ranks, arguments, mpirun_options)
  local command = ('%s %s -n %d luajit %s </dev/null 2>&1; echo "exit $?"'):format(
    MPIRUN,
    mpirun_options or "",
    ranks,
    arguments
  )
  local pipe = assert(io.popen(command))
  local output, status = pipe:read("*a"):match("^(.-)\n?exit (%d+)\n$")
  pipe:close()
  return output, tonumber(status)
end

-- The same for Lua source.
function job.run_source(ranks, source, mpirun_options)
  local path = os.tmpname()
  suite.write_file(path, source)
  local output, status = job.run(ranks, path, mpirun_options)
  os.remove(path)
  return output, status
end

return job
