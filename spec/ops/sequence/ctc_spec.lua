-- The kernel of nn.ctc_loss.
local assert_close = require("lumat.testing").assert_close
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local INF, HALF = math.huge, math.log(0.5)
local CPU_DOUBLES = { dtype = "double", device = "cpu" }

-- Each sequence's loss, and the gradient of their sum.
local function losses_and_gradient(log_probs, targets, lengths, blank)
  local _, grads, losses = lumat.grad(function()
    local opts = { lengths = lengths, blank = blank, reduction = "none" }
    local losses = nn.ctc_loss(log_probs, targets, opts)
    return losses:allsum(), losses
  end, { log_probs })
  return losses, grads[1]
end

-- The definition: calls visit(classes) on each path that spells the target.
local function for_each_path(frames, classes, target, blank, visit)
  for number = 0, classes ^ frames - 1 do
    local path, spelled = {}, {}
    for t = 1, frames do
      path[t] = math.floor(number / classes ^ (t - 1)) % classes + 1
      spelled[#spelled + 1] = path[t] ~= blank and path[t] ~= path[t - 1] and path[t] or nil
    end
    if table.concat(spelled) == table.concat(target) then
      visit(path)
    end
  end
end

local function by_enumeration(log_probs, target, blank)
  local frames, classes = log_probs:shape()
  local values, total = log_probs:totable(), 0
  local masses = lumat.zeros(frames, classes, CPU_DOUBLES)
  for_each_path(frames, classes, target, blank, function(path)
    local probability = 1
    for t, class in ipairs(path) do
      probability = probability * math.exp(values[t][class])
    end
    total = total + probability
    masses = masses + probability * lumat.onehot(path, classes, CPU_DOUBLES)
  end)
  return -math.log(total), total > 0 and masses / -total or masses
end

-- The probability of the paths in each state after each frame, as Graves defines it.
local function forward_variables(probabilities, states)
  local rows = { [0] = { 1 } }
  for t, frame in ipairs(probabilities) do
    rows[t] = {}
    for s, class in ipairs(states) do
      local before = rows[t - 1]
      local skipping = class ~= states[s - 2] and before[s - 2] or 0
      rows[t][s] = ((before[s] or 0) + (before[s - 1] or 0) + skipping) * frame[class]
    end
  end
  return rows
end

local function reversed(list)
  local result = {}
  for k, value in ipairs(list) do
    result[#list + 1 - k] = value
  end
  return result
end

-- The forward-backward algorithm on plain probabilities, with the blank 1.
local function by_forward_backward(log_probs, target)
  local probabilities, states = log_probs:to(CPU_DOUBLES):exp():totable(), { 1 }
  for k, label in ipairs(target) do
    states[2 * k], states[2 * k + 1] = label, 1
  end
  local alpha = forward_variables(probabilities, states)
  local beta = forward_variables(reversed(probabilities), reversed(states))
  local total = alpha[#alpha][#states] + (alpha[#alpha][#states - 1] or 0)
  local gradient = lumat.zeros(#alpha, log_probs:ncol(), CPU_DOUBLES):totable()
  for t, row in ipairs(gradient) do
    for s, class in ipairs(states) do
      local through = alpha[t][s] / total * beta[#alpha + 1 - t][#states + 1 - s]
      row[class] = row[class] - through / probabilities[t][class]
    end
  end
  return -math.log(total), gradient
end

local function random_target(count, classes)
  return (lumat.rand(1, count, CPU_DOUBLES) * (classes - 1) + 2):floor():totable()[1]
end

suite.on_each_placement("nn.ctc_loss", function(opts)
  before_each(function()
    lumat.seed(1)
  end)

  it("sums over all paths, for each sequence of a batch", function()
    local targets = { { 1, 3 }, { 3, 3 }, {}, { 1, 3, 1 }, { 1, 1 }, {}, { 3 }, { 1, 3, 3 } }
    local lengths = { 4, 4, 3, 3, 2, 0, 0, 5 }
    local log_probs = lumat.randn(21, 4, opts):cols(2)
    log_probs:set(2, 3, -INF)
    local losses, gradient = losses_and_gradient(log_probs, targets, lengths, 2)
    local last = 0
    for k, length in ipairs(lengths) do
      local loss, expected = by_enumeration(log_probs:rows(last + 1, last + length), targets[k], 2)
      assert_close(losses:row(k), loss)
      assert_close(gradient:rows(last + 1, last + length), expected)
      last = last + length
    end
    assert.equal(0, gradient:get(2, 3))
    assert_close(
      nn.ctc_loss(log_probs, targets, { lengths = lengths, blank = 2, reduction = "none" }),
      losses
    )
  end)

  -- Around the widths of vectors, and of a GPU's smallest block.
  for _, count in ipairs { 7, 8, 16, 64 } do
    it(("follows the forward-backward algorithm for %d labels"):format(count), function()
      local log_probs = lumat.randn(math.ceil(1.4 * count) + 3, 9, opts):logsoftmax()
      local target = random_target(count, 9)
      local loss, expected = by_forward_backward(log_probs, target)
      local losses, gradient = losses_and_gradient(log_probs, { target })
      assert_close(losses, loss)
      assert_close(gradient, expected)
    end)
  end

  it("of an empty target is that of the blanks", function()
    assert_close(nn.ctc_loss(lumat.full(2, 2, HALF, opts), { {} }), 2 * math.log(2))
  end)

  it("is inf, with a gradient of 0, for a target that no path spells", function()
    local impossible_frame = lumat.matrix({ { HALF, HALF }, { -INF, -INF }, { HALF, HALF } }, opts)
    for log_probs, target in pairs {
      [lumat.full(2, 2, HALF, opts)] = { 2, 2 },
      [lumat.full(1, 3, HALF, opts)] = { 2, 3 },
      [impossible_frame] = { 2 },
    } do
      local loss, grads = lumat.grad(function()
        return nn.ctc_loss(log_probs, { target }) ^ 2
      end, { log_probs })
      assert.equal(INF, loss:item())
      suite.assert_matrix(0, grads[1])
    end
  end)

  it("keeps a NaN within its sequence", function()
    local log_probs = lumat.full(4, 2, HALF, opts)
    log_probs:set(1, 2, 0 / 0)
    local losses, gradient = losses_and_gradient(log_probs, { { 2 }, { 2 } }, { 2, 2 })
    assert_close(losses, { { 0 / 0 }, { -math.log(0.75) } }, { equal_nan = true })
    assert_close(gradient:rows(3, 4), { { -1 / 3, -2 / 3 }, { -1 / 3, -2 / 3 } })
  end)

  it("is as precise when each frame costs 100 more", function()
    local log_probs, target = lumat.randn(40, 5, opts) - 100, random_target(6, 5)
    local loss, expected = by_forward_backward(log_probs:to(CPU_DOUBLES) + 100, target)
    local losses, gradient = losses_and_gradient(log_probs, { target })
    assert_close(losses, loss + 4000)
    assert_close(gradient, expected, { atol = opts.dtype == "float" and 3e-5 or nil })
  end)
end)

suite.on_each_device("nn.ctc_loss", function(device)
  it("takes more labels than a GPU's block has threads #large", function()
    lumat.seed(1)
    local log_probs = lumat.randn(270, 200, { dtype = "double", device = device }) / 2
    local target = random_target(257, 200)
    local loss, expected = by_forward_backward(log_probs, target)
    local losses, gradient = losses_and_gradient(log_probs, { target })
    assert_close(losses, loss)
    assert_close(gradient, expected)
  end)
end)
