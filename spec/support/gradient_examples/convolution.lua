-- Examples of convolution, pooling and batch normalization for spec/grad/rules_spec.lua.
local lumat = require "lumat"

-- stylua: ignore
return function(example)
  example("conv2d", "with a bias", { { 2, 6 }, { 2, 4 }, { 1, 2 } }, function(x, weight, bias)
    return (x:conv2d(weight, bias, { size = { 2, 3 }, kernel = 2, padding = { 1, 0 } }))
  end)
  example("conv1d", "whose lengths change later", { { 5, 1 }, { 2, 2 } }, function(x, weight)
    local lengths = { 2, 3 }
    local y = x:conv1d(weight, nil, { lengths = lengths, kernel = 2 })
    lengths[1], lengths[2] = 3, 2
    return y
  end)
  example("conv1d", "whose gradient has gaps", { { 3, 1 }, { 2, 1 }, { 1, 2 } }, function(x, w, b)
    return lumat.concat_cols { x:conv1d(w, b, { kernel = 1 }), x }
  end)
  for _, name in ipairs { "max_pool2d", "avg_pool2d" } do
    example(name, "of windows that overlap", { { 1, 12 } }, function(x)
      return (x[name](x, { size = { 2, 3 }, kernel = 2, stride = 1, padding = { 1, 0 } }))
    end)
  end
  example("batch_norm", "of pixels", { { 2, 4 }, { 1, 2 }, { 1, 2 } }, function(x, gain, bias)
    return (x:batch_norm(gain, bias))
  end)
  local row = { 1, 2 }
  example("batch_norm", "as given", { { 2, 2 }, row, row, row, row }, function(x, g, b, m, v)
    return (x:batch_norm(g, b, 0.5, m, v:abs()))
  end)
end
