-- For the specs that run real hosts, which scripts/test-hosts provides.
local busted = require "busted"
local suite = require "spec.support.suite"

local programs = {}

programs.describe = os.getenv("LUMAT_NGINX_MODULES") and busted.describe or busted.pending

-- The first ~~~ block under that heading of docs/hosts.md.
function programs.block_under(heading)
  local page = suite.read_file("docs/hosts.md")
  return assert(page:match("\n#+ " .. heading .. "\n.-~~~%a+\n(.-)~~~"))
end

function programs.output_of(command)
  local pipe = assert(io.popen(("timeout 300 %s 2>&1 </dev/null"):format(command)))
  local output = pipe:read("*a")
  pipe:close()
  return output
end

programs.HEADLESS_LOVE = [[
  function love.conf(t)
    t.modules.window, t.modules.graphics, t.modules.audio = false, false, false
  end
]]

return programs
