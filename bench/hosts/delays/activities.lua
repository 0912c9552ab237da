--- What the workers do while a host's delays are noted, for serving.py.
local models = require "lumat.models"

local activities = { current = "idle" }
local lines = {}

---@param seconds number by which a tick or a frame was late
function activities.note(seconds)
  lines[#lines + 1] = ("%s %.6f\n"):format(activities.current, math.max(seconds, 0))
end

--- Goes through all activities, and prints what has been noted.
---@param finish fun(job: lumat.Job) waits in the host's way
function activities.run(finish)
  local paragraphs = {}
  local file = assert(io.open("/usr/share/common-licenses/GPL-3"))
  for paragraph in file:read("*a"):gmatch("(.-)\n\n") do
    paragraphs[#paragraphs + 1] = paragraph
  end
  file:close()

  activities.current = "loading"
  local llm = models.start("SmolLM2-135M-Instruct", { weights = "q8" })
  local embedder = models.start("all-MiniLM-L6-v2", { weights = "q8" })
  finish(llm:submit("describe"))
  finish(embedder:submit("describe"))
  activities.current = "embedding"
  for _ = 1, 3 do
    finish(embedder:submit("embed", paragraphs, { truncate = true }))
  end
  activities.current = "generating"
  local prompt = table.concat(paragraphs, "\n\n", 1, 16) .. "\nTell a long story about this."
  finish(llm:submit("chat", { { role = "user", content = prompt } }, { max_tokens = 100 }))
  io.stdout:write(table.concat(lines))
end

return activities
