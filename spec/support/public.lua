-- What a script can call, as the modules themselves list it.
local lumat = require "lumat"
local native = require "lumat.native"
local nerv = require "lumat.nerv"
local nn = require "lumat.nn"

local public = {}

local function functions_of(holder, ...)
  local found = {}
  for name, value in pairs(holder) do
    local metatable = getmetatable(value)
    found[name] = (type(value) == "function" or metatable and metatable.__call) and value or nil
  end
  for _, private in ipairs { ... } do
    found[private] = nil
  end
  return found
end

local Kernel = getmetatable(lumat.kernel(function(x)
  return x
end))

-- Each owner's functions by name. Those whose names start with __ are operators and the like.
public.owners = {
  lumat = functions_of(lumat),
  matrix = functions_of(native.matrix_methods),
  matrix_operators = functions_of(native.matrix_metatable),
  stats = functions_of(native.stats_methods),
  stats_operators = functions_of(native.stats_metatable),
  fn = functions_of(lumat.fn),
  kernel = functions_of(Kernel),
  nn = functions_of(nn),
  layer = functions_of(require "lumat.nn.layer", "class", "init", "forward", "settings_text"),
  layer_operators = functions_of(nn.Linear, "init", "forward", "settings_text", "__index"),
  optimizer = functions_of(require "lumat.nn.optimizers.optimizer", "define", "prepared_state"),
  nerv = functions_of(nerv),
  nerv_matrix = functions_of(nerv.Matrix, "print_profile"),
  nerv_class = functions_of(nerv.CuMatrixFloat, "host"),
  nerv_file = functions_of(nerv.ChunkFile),
  nerv_operators = functions_of(nerv.CuMatrixFloat.metatable),
  audio = functions_of(require "lumat.audio"),
  dist = functions_of(require "lumat.dist.optional"),
}

-- By "owner.name".
public.functions = {}
for owner, functions in pairs(public.owners) do
  for name, value in pairs(functions) do
    public.functions[owner .. "." .. name] = value
  end
end

return public
