--- The series and parallel network of given resistors that comes closest to a resistance.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local closest_network = require "resistors.search"
local command = require "command"
local lumat = require "lumat"
local network = require "resistors.network"
local progress = require "progress"
local read_problem = require "resistors.problem"

local parser = command.parser(
  "resistors.lua",
  "Finds the network of the first COUNT resistors of a series, each used once, whose resistance\n"
    .. "is closest to a target. In the solution, + joins in series and | in parallel."
)
parser:argument("SERIES", "E12 (1, 1.2, 1.5, ... 8.2), ONE (all 1), INT (1, 2, ...) or ODD.")
parser:argument("TARGET", "A number, E, PI, PHI, SQRT (of COUNT) or SQRTx (as in SQRT2).")
parser:argument("COUNT", "How many resistors, from 1 to 15, or to 12 of E12.")
parser:flag("--optional", "Resistors may be left out.")
local args = parser:parse()

---@return fun(fraction: number)
local function progress_bar()
  local steps, done = 10000, 0 -- so many that the bar appears early in a long search
  local advance = progress("searching", steps)
  return function(fraction)
    while done + 1 <= steps * fraction do
      done = done + 1
      advance()
    end
  end
end

local function main()
  local problem = read_problem(args.SERIES, args.TARGET, args.COUNT)
  lumat.set_default { device = args.device }
  local units = problem.units_per_ohm
  local opts = { optional = args.optional, progress = progress_bar() }
  local best = closest_network(problem.resistors, problem.target * units, opts)
  local ohms, fraction = network.resistance(best, units)
  print("Solution: " .. network.format(best, units))
  print(("Result: %.15g (%s)"):format(ohms, fraction))
  print(("Target: %.15g"):format(problem.target))
  print(("Cost: %e"):format(math.abs(ohms - problem.target)))
end

command.run(main)
