package.path = "examples/?.lua;" .. package.path
local bit = require "bit"
local closest_network = require "resistors.search"
local lumat = require "lumat"
local network = require "resistors.network"
local read_problem = require "resistors.problem"
local suite = require "spec.support.suite"

-- Every resistance of every subset, in lists by bit mask. Equal values are kept.
local function brute_force(resistors)
  local values = {}
  for set = 1, 2 ^ #resistors - 1 do
    values[set] = {}
    for part = 1, set / 2 do
      if bit.band(part, set) == part then
        for _, a in ipairs(values[part]) do
          for _, b in ipairs(values[set - part]) do
            table.insert(values[set], a + b)
            table.insert(values[set], 1 / (1 / a + 1 / b))
          end
        end
      end
    end
    if #values[set] == 0 then
      values[set] = { resistors[select(2, math.frexp(set))] }
    end
  end
  return values
end

local function least_cost(values, target, optional)
  local cost = math.huge
  for set = optional and 1 or #values, #values do
    for _, value in ipairs(values[set]) do
      cost = math.min(cost, math.abs(value - target))
    end
  end
  return cost
end

-- The resistance of a network. Its resistors are added to `used`.
local function evaluate(net, used)
  if type(net) == "number" then
    table.insert(used, net)
    return net
  end
  local a, b = evaluate(net[1], used), evaluate(net[2], used)
  return net.joint == "+" and a + b or 1 / (1 / a + 1 / b)
end

local function assert_best(resistors, values, target, opts)
  local used = {}
  local ohms = evaluate(closest_network(resistors, target, opts), used)
  suite.assert_near(least_cost(values, target, opts.optional), math.abs(ohms - target), 1e-12)
  table.sort(used)
  local matched = 0
  for _, resistor in ipairs(resistors) do
    matched = matched + (used[matched + 1] == resistor and 1 or 0)
  end
  assert.same({ #used, opts.optional and #used or #resistors }, { matched, #used })
end

local function with_default_device(device)
  local usual = lumat.empty(0, 0):device()
  lazy_setup(function()
    lumat.set_default { device = device }
  end)
  lazy_teardown(function()
    lumat.set_default { device = usual }
  end)
end

suite.on_each_device("the search for resistors", function(device)
  with_default_device(device)

  it("finds a network whose rest is too large for the tables", function()
    local resistors = { 10, 12, 15, 18 }
    assert_best(resistors, brute_force(resistors), 13.4, {})
  end)
end)

suite.on_cpu("the search for resistors", function()
  with_default_device("cpu")

  local lists = { ["a list with some repeats"] = { 2, 2, 3, 7, 7, 7 } }
  for _, series in ipairs { "E12", "ONE", "INT", "ODD" } do
    lists[series] = read_problem(series, "1", "6").resistors
  end
  for name, list in pairs(lists) do
    it("agrees with brute force for 1 to 6 of " .. name, function()
      math.randomseed(6)
      for count = 1, 6 do
        local resistors = { unpack(list, 1, count) }
        local values = brute_force(resistors)
        local all = values[#values]
        -- Out of range, equal to a part, and equal to a network; then anywhere.
        local targets = { 0, 1000, resistors[count], all[math.random(#all)] }
        for k = 5, 9 do
          targets[k] = all[math.random(#all)] * (0.8 + 0.4 * math.random())
        end
        for _, target in ipairs(targets) do
          assert_best(resistors, values, target, {})
          assert_best(resistors, values, target, { optional = true })
          assert_best(resistors, values, target, { batch = 20 })
          assert_best(resistors, values, target, { table_size = 1 + count % 2 })
        end
      end
    end)
  end

  it("reaches every network of 5 resistors", function()
    local resistors = { 10, 12, 15, 18, 22 }
    local values = brute_force(resistors)
    local seen = {}
    for _, target in ipairs(values[#values]) do
      local key = ("%.9f"):format(target)
      if not seen[key] then
        seen[key] = true
        suite.assert_near(target, evaluate(closest_network(resistors, target), {}), 1e-12)
      end
    end
  end)

  it("reports progress that only rises, from 0 to 1", function()
    local told = {}
    local function progress(fraction)
      assert.is_true(fraction >= (told[#told] or 0) - 1e-12)
      told[#told + 1] = fraction
    end
    closest_network({ 1, 2, 3, 4, 5, 6 }, math.pi, { batch = 50, progress = progress })
    assert.same({ 0, 1, true }, { told[1], told[#told], #told > 10 })
  end)

  it("prefers fewer resistors if they are optional", function()
    assert.equal(3, closest_network({ 1, 2, 3, 4, 5, 6 }, 3, { optional = true }))
  end)
end)

suite.on_cpu("a network of resistors", function()
  it("has an exact fraction beyond 2^53", function()
    local net = 11
    for _, prime in ipairs { 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 83 } do
      net = { joint = "|", net, prime }
    end
    -- From Python's fractions.
    assert.equal("243027866451641843/1209073924415934140", select(2, network.resistance(net, 10)))
  end)

  it("has an exact fraction for all of ODD", function()
    local resistors = read_problem("ODD", "0", "15").resistors
    local net = resistors[1]
    for k = 2, #resistors do
      net = { joint = "|", net, resistors[k] }
    end
    assert.equal("145568097675/340028535787", select(2, network.resistance(net, 1)))
  end)

  it("is written with parentheses where the joints differ", function()
    local pair = { joint = "+", 10, 12 }
    assert.equal("1.5 + 1 + 1.2", network.format({ joint = "+", 15, pair }, 10))
    assert.equal("(1 + 1.2) | 1.5", network.format({ joint = "|", pair, 15 }, 10))
  end)
end)

suite.on_cpu("examples/resistors.lua", function()
  local function run(arguments)
    return suite.luajit("examples/resistors.lua --device cpu " .. arguments)
  end

  for arguments, optimum in pairs {
    ["E12 PI 6"] = { "(2953/940)", "Cost: 1.032919e-04" },
    ["E12 SQRT 8"] = { "(155903/55120)", "Cost: 1.757692e-06" },
    ["E12 SQRT 10"] = { "(845658744/267420775)", "Cost: 5.057892e-09" },
    ["ONE 0 12"] = { "(1/12)", "Solution: 1" .. (" | 1"):rep(11) },
    ["ONE 0 15"] = { "(1/15)" },
    ["ODD 1e300 3"] = { "(9/1)" },
    ["INT SQRT9 5 --optional"] = { "Solution: 3\nResult: 3 (3/1)\nTarget: 3\nCost: 0.000000e+00" },
  } do
    it("solves " .. arguments, function()
      local output, status = run(arguments)
      assert(status == 0, output)
      suite.assert_contains(output, unpack(optimum))
    end)
  end

  it("shows progress on a terminal", function()
    local line =
      "script -qec 'luajit examples/resistors.lua --device cpu INT PI 6' /dev/null </dev/null"
    local terminal = assert(io.popen(line))
    local output = terminal:read("*a")
    terminal:close()
    suite.assert_contains(output, "searching [", "50%", "Solution: ")
  end)

  it("knows the series and the targets by name", function()
    assert.same({ 1, 3, 5 }, read_problem("ODD", "1", "3").resistors)
    assert.same({ 1, 2, 3 }, read_problem("INT", "1", "3").resistors)
    for name, value in pairs { E = 2.718281828, PHI = 1.618033989, ["SQRT6.25"] = 2.5 } do
      suite.assert_near(value, read_problem("ONE", name, "3").target, 1e-9)
    end
  end)

  it("names the argument that is wrong", function()
    for arguments, message in pairs {
      ["E24 PI 4"] = "SERIES must be E12, ONE, INT or ODD, got E24",
      ["E12 PI 13"] = "COUNT must be a whole number from 1 to 12, got 13",
      ["INT PI 16"] = "COUNT must be a whole number from 1 to 15, got 16",
      ["E12 PI 0"] = "got 0",
      ["E12 PI 2.5"] = "got 2.5",
      ["E12 TAU 4"] = "TARGET must be a finite number from 0, E, PI, PHI, SQRT or SQRTx, got TAU",
      ["E12 SQRT-1 4"] = "got SQRT-1",
      ["E12 nan 4"] = "got nan",
      ["E12 inf 4"] = "got inf",
      ["-- E12 -1 4"] = "got -1",
      ["E12 PI"] = "missing argument 'COUNT'",
    } do
      local output, status = run(arguments)
      assert.equal(1, status)
      suite.assert_contains(output, message)
      assert.not_matches("traceback", output)
    end
  end)

  it("has --help", function()
    local output, status = run("--help")
    assert.equal(0, status)
    suite.assert_contains(output, "SERIES", "SQRTx", "--optional", "(default: auto)")
  end)
end)
