-- Scripts that play a host program, each in a process of its own.
local suite = require "spec.support.suite"

-- The lines that `source` prints. It has `host`, from host.lua, and the CPU as its default device.
return function(source, environment)
  environment = environment or {}
  environment.LUMAT_DEVICE = "cpu"
  -- With a processor that OpenBLAS does not know, no product would reach it.
  environment.OPENBLAS_CORETYPE = environment.OPENBLAS_CORETYPE or "Nehalem"
  local output =
    suite.output_of('local host = require "spec.support.hosts.host" ' .. source, environment)
  local lines = {}
  for line in output:gmatch("[^\n]+") do
    lines[#lines + 1] = not line:find("AddressSanitizer failed to allocate") and line or nil
  end
  return lines
end
