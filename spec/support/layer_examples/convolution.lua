local nn = require "lumat.nn"

local function of_size(height, width)
  return function(layer, x)
    return (layer(x, { height, width }))
  end
end

-- stylua: ignore
return {
  AvgPool2d = { function() return nn.AvgPool2d(2, { padding = 1 }) end, of_size(2, 1) },
  BatchNorm2d = { function() return nn.BatchNorm2d(1) end, of_size(1, 2) },
  Conv1d = { function() return nn.Conv1d(2, 2, 2, { groups = 2 }) end },
  Conv2d = { function() return nn.Conv2d(1, 2, { 1, 2 }, { padding = "same" }) end, of_size(1, 2) },
  Flatten = { nn.Flatten, of_size(1, 2) },
  GlobalAvgPool = { nn.GlobalAvgPool, of_size(2, 1) },
  MaxPool2d = { function() return nn.MaxPool2d { 1, 2 } end, of_size(1, 2) },
}
