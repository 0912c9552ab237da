-- The annotations that an editor reads, compared with what the modules export.
local dice = require "spec.support.mistakes.dice"
local lumat = require "lumat"
local nerv = require "lumat.nerv"
local nn = require "lumat.nn"
local public = require "spec.support.public"
local suite = require "spec.support.suite"

-- For each class and member, its types. Members that the code defines have none here.
local function annotated_classes()
  local classes, aliases = {}, {}
  local paths = assert(io.popen("find lua -name '*.lua'"))
  for path in paths:lines() do
    local class_of, members = {}, nil
    for line in io.lines(path) do
      local class = line:match("^%-%-%-@class ([%w.]+)")
      local field, kind = line:match("^%-%-%-@field (%S+) (.*)")
      local alias, meaning = line:match("^%-%-%-@alias (%S+) (.*)")
      local holder, defined = line:gsub("^function ", ""):match("^(%w+)[.:]([%w_]+)")
      if class then
        classes[class] = classes[class] or {}
        members = classes[class]
      elseif field then
        members[field] = { kind, unpack(members[field] or {}) }
      elseif alias then
        aliases[alias] = meaning
      elseif class_of[holder] then
        class_of[holder][defined] = {}
      elseif not line:find("^%-%-") then
        class_of[line:match("^local (%w+) = ") or ""], members = members, nil
      end
    end
  end
  paths:close()
  return classes, aliases
end

local function parameter_names(signature)
  local names = {}
  for name in signature:match("^fun(%b())"):gsub("%b{}", ""):gmatch("([%w_]+)%??:") do
    names[#names + 1] = name
  end
  return names
end

suite.on_cpu("the annotations", function()
  local classes, aliases = annotated_classes()
  local matrix, owners = lumat.ones(2, 2), public.owners
  local kernel = lumat.kernel(function(x)
    return x
  end)

  -- An instance of each class, and the functions that it must declare.
  local subjects = {
    lumat = { lumat, owners.lumat },
    ["lumat.Matrix"] = { matrix, owners.matrix },
    ["lumat.Stats"] = { matrix:colstats(), owners.stats },
    ["lumat.Fn"] = { lumat.fn, owners.fn },
    ["lumat.Kernel"] = { kernel, owners.kernel },
    nn = { nn, owners.nn },
    ["nn.Layer"] = { nn.ReLU(), owners.layer },
    ["nn.WeightedLayer"] = { nn.Linear(1, 1) },
    ["nn.BatchNorm"] = { nn.BatchNorm(1) },
    ["nn.Embedding"] = { nn.Embedding(1, 1) },
    ["nn.Cell"] = { nn.GRUCell(1, 1) },
    ["nn.Optimizer"] = { nn.SGD { matrix }, owners.optimizer },
    ["nn.SGD"] = { nn.SGD { matrix } },
    ["nn.Adam"] = { nn.Adam { matrix } },
    nerv = { nerv, owners.nerv },
    ["nerv.Matrix"] = { nerv.MMatrixFloat(1, 1), owners.nerv_matrix, also = "nerv.BaseClass" },
    ["nerv.Class"] = { nerv.MMatrixFloat, owners.nerv_class },
    audio = { require "lumat.audio", owners.audio },
    dist = { require "lumat.dist.optional", owners.dist },
  }

  for class, subject in pairs(subjects) do
    it("of " .. class .. " have all its functions, and only what exists", function()
      local instance, functions = unpack(subject)
      for name in pairs(functions or {}) do
        local is_declared = classes[class][name] or subject.also and classes[subject.also][name]
        assert(is_declared or name:find("^__"), name .. " is not annotated")
      end
      for name in pairs(classes[class]) do
        assert(name ~= "[string]" and name ~= "[any]", "a misspelled name would pass")
        assert(name:find("^%[") or instance[name:match("[%w_]+")] ~= nil, name .. " does not exist")
      end
    end)
  end

  local function declared(class, name)
    local lists = {}
    for k, kind in ipairs(classes[class][name]) do
      lists[k] = parameter_names(aliases[kind] or kind)
    end
    return lists
  end

  local operations = {}
  for _, name in ipairs(require("lumat.native").internal.operations) do
    operations[name] = true
  end

  it("of the operations are those that scripts/types writes", function()
    local written = suite.luajit("scripts/operation_types.lua") .. "\n"
    assert(written == suite.read_file("lua/lumat/types/operations.lua"), "run scripts/types")
  end)

  it("of each operation have the arguments and forms that its error shows", function()
    for name in pairs(operations) do
      local _, usage = pcall(lumat[name], matrix, matrix, matrix, 1, 1, 1, 1, 1)
      local wanted = usage:match("use lumat%.[%w_]+%((.-)%)")
      assert.equal(wanted, table.concat(declared("lumat", name)[1], ", "), name)
      local longest = 0
      for _, names in ipairs(declared("lumat.Matrix", name)) do
        longest = math.max(longest, #names)
      end
      assert.equal(#declared("lumat", name)[1] + (usage:find("out:") and 1 or 0), longest, name)
    end
  end)

  it("of each other native function have as many arguments as it takes", function()
    local surplus = { 1, 1, 1, 1, 1, 1, 1, 1 }
    for _, class in ipairs { "lumat", "lumat.Matrix", "lumat.Stats" } do
      local functions = subjects[class][2]
      for _, name in ipairs(dice.keys(functions)) do
        local is_operation = operations[name] and class ~= "lumat.Stats"
        if not is_operation and debug.getinfo(functions[name], "S").what == "C" then
          local _, problem = pcall(functions[name], unpack(surplus))
          assert.equal(#surplus - problem:match("got (%d+)"), #declared(class, name)[1], name)
        end
      end
    end
  end)
end)
