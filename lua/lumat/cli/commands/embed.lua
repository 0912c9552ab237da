local each_line = require "lumat.cli.each_line"

---@type lumat.Command
local embed = {
  summary = "Prints each line's vector, as a line of JSON.",
  details = "For an image model, each line is the path of a picture.",
}

function embed.define(command)
  each_line.define(command)
  command:option("--prompt", 'Text to put before each line, such as "query: ".')
end

function embed.run(args)
  each_line.run(args, function(model, texts, ...)
    local answers = {}
    for k, vector in ipairs(model:embed(texts, ...):totable()) do
      answers[k] = each_line.numbers(vector)
    end
    return answers
  end)
end

return embed
