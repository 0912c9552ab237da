local dice = {}

function dice.chance(probability)
  return math.random() < probability
end

function dice.among(list)
  return list[math.random(#list)]
end

function dice.one_of(...)
  return (select(math.random(select("#", ...)), ...))
end

-- In an order that repeats from run to run.
dice.keys = require("lumat.check").sorted_keys

return dice
