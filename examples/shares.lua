--- Runs a small network forward and backward on additive shares, and compares it with a plain run.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"
local masking = require "shares.masking"

local NOTICE = "This is numerical masking, with no cryptographic guarantee and no enclave."
local OUTPUTS = 10
local RESULTS = { "output", "x", "weight1", "bias1", "weight2", "bias2" }

local parser = command.parser(
  "shares.lua",
  "Runs a network forward and backward, on masked shares and plainly.\n" .. NOTICE
)
command.add_whole(parser, "--shares", "How many shares to split each value into.", 3)
command.add_whole(parser, "--points", "The rows of the input.", 256)
command.add_whole(parser, "--features", "The width of the input and of the hidden layer.", 64)
command.add_whole(parser, "--seed", "Of the input and the weights, but not the masks.", 0, 0)
parser:option("--dtype", "The precision.", "float"):choices { "float", "double" }
local args = parser:parse()

--- A smooth ReLU that stays above 0, as the logarithm needs.
local squareplus = lumat.kernel(function(x)
  return (x + lumat.fn.sqrt(x * x + 4)) / 2
end)

---@return lumat.Entries inputs x and the parameters
local function make_inputs()
  local width = args.features
  return {
    x = lumat.rand(args.points, width),
    weight1 = lumat.randn(width, width) / math.sqrt(width),
    bias1 = lumat.randn(1, width),
    weight2 = lumat.randn(OUTPUTS, width) / math.sqrt(width),
    bias2 = lumat.randn(1, OUTPUTS),
  }
end

--- Linear, squareplus, log, linear. The loss is half the sum of the squared outputs.
---@param inputs lumat.Entries
---@return lumat.Entries results the output, and the gradient of each input
local function run_plainly(inputs)
  local _, results, output = lumat.grad(function()
    local hidden = inputs.x * inputs.weight1:trans() + inputs.bias1
    local output = (squareplus(hidden) + 1e-3):log() * inputs.weight2:trans() + inputs.bias2
    return (output ^ 2):allsum() / 2, output
  end, inputs)
  results.output = output
  return results
end

---@param inputs lumat.Entries
---@return table<string, shares.Shares> results as those of `run_plainly`
local function run_on_shares(inputs)
  local x = masking.split(inputs.x, args.shares)
  local hidden = masking.linear(x, inputs.weight1, inputs.bias1)
  local positive = masking.apply(squareplus, hidden)
  local logarithm = masking.log(positive)
  local results = { output = masking.linear(logarithm, inputs.weight2, inputs.bias2) }

  local grad = results.output -- the gradient of this loss
  grad, results.weight2, results.bias2 = masking.linear_grad(grad, logarithm, inputs.weight2)
  grad = masking.log_grad(grad, positive)
  grad = masking.apply_grad(squareplus, grad, hidden)
  results.x, results.weight1, results.bias1 = masking.linear_grad(grad, x, inputs.weight1)
  return results
end

local function main()
  lumat.set_default { device = args.device, dtype = args.dtype }
  lumat.seed(args.seed)
  local inputs = make_inputs()
  print(NOTICE)
  print("device: " .. inputs.x:device())

  local plain, shared = run_plainly(inputs), run_on_shares(inputs)
  local differences = {}
  for k, name in ipairs(RESULTS) do
    local difference = masking.combine(shared[name]) - plain[name]
    differences[k] = difference:abs():max() / plain[name]:abs():max()
    local label = name == "output" and name or "gradient of " .. name
    print(("%-20s %.1e"):format(label, differences[k]))
  end
  local summary = "largest difference: %.1e, relative to the largest value"
  print(summary:format(lumat.matrix(differences):max())) -- unlike math.max, this keeps a NaN
end

command.run(main)
