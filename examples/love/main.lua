--- A talk with an innkeeper, who answers while the game goes on. Type a line, and press Return.
---   scripts/with-lumat love examples/love
local love = rawget(_G, "love")

local llm = require("lumat.models").start("SmolLM2-135M-Instruct", { weights = "q8" })

local CHARACTER =
  "You are Mara, the keeper of a mountain inn. Answer the traveller in one sentence."
local MOST_MESSAGES = 9 -- of which the first is the character

local messages = { { role = "system", content = CHARACTER } }
local typed, answer, time = "", "", 0
---@type lumat.Job?
local job

---@param text string
function love.textinput(text)
  typed = typed .. text
end

--- A new line interrupts the innkeeper.
local function say()
  if job then
    job:cancel()
  end
  messages[#messages + 1] = messages[2] and { role = "assistant", content = answer } or nil
  messages[#messages + 1] = { role = "user", content = typed }
  if #messages > MOST_MESSAGES then
    messages = { messages[1], unpack(messages, 4) }
  end
  job, typed, answer = llm:submit("chat", messages, { max_tokens = 60 }), "", ""
end

---@param key string
function love.keypressed(key)
  if key == "return" and typed ~= "" then
    say()
  elseif key == "backspace" then
    typed = typed:gsub("[^\x80-\xBF][\x80-\xBF]*$", "")
  end
end

---@param seconds number
function love.update(seconds)
  time = time + seconds
  if job and job:ready() then
    local succeeded, text = pcall(job.result, job)
    job, answer = nil, succeeded and text or "(" .. text .. ")"
  elseif job then
    answer = answer .. job:read()
  end
end

function love.draw()
  love.graphics.circle("fill", 400 + 300 * math.sin(time), 80, 20) -- which never stutters
  love.graphics.printf("Mara: " .. answer .. (job and "…" or ""), 50, 200, 700)
  love.graphics.printf("You: " .. typed, 50, 500, 700)
end
