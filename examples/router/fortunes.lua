--- Texts with their topics, from Debian's package fortunes, which has a file for each topic.
local fortunes = {}

fortunes.FOLDER = "/usr/share/games/fortunes"
fortunes.TOPICS = { "computers", "food", "law", "sports" }

local MOST_OF_A_TOPIC = 200 -- computers would outnumber all others
local HELD_OUT_EVERY = 4

---@param path string
---@return string[]
local function texts_in(path)
  local file, problem = io.open(path, "rb")
  if not file then
    error(problem .. "; it is in the package fortunes", 0)
  end
  local content, texts = file:read("*a") or "", {}
  file:close()
  -- A line with a percent sign ends each text. Backspaces underline or overprint letters.
  for text in (content:gsub("\r\n?", "\n"):gsub(".\b", "") .. "\n%\n"):gmatch("(.-)\n%%\n") do
    texts[#texts + 1] = text:find("%w") and text:gsub("[%s%c]+", " ") or nil
  end
  return texts[1] and texts or error(path .. " has no text", 0)
end

---@alias Labelled { text: string, label: string }

---@param folder string
---@return Labelled[] training, Labelled[] held_out
function fortunes.read(folder)
  local training, held_out = {}, {}
  for _, topic in ipairs(fortunes.TOPICS) do
    local texts = texts_in(folder .. "/" .. topic)
    local count = math.min(#texts, MOST_OF_A_TOPIC)
    for k = 1, count do
      local example = { text = texts[math.ceil(k * #texts / count)], label = topic }
      table.insert(k % HELD_OUT_EVERY == 0 and held_out or training, example)
    end
  end
  return training, held_out
end

return fortunes
