--- The gradient rule of each elementwise formula, written once over a library of operations `f`:
--- lumat's for matrices, or lumat.fn for the elements of a kernel. `*` is only for numbers here,
--- since of two matrices it is their product. grad/rules.lua describes the form of a rule.

---@param f table
---@return table<string, lumat.Rule>
return function(f)
  -- With these two, a gradient of 0 stays 0 where the derivative is infinite or NaN.
  local chain, over = f.mul_grad, f.log_grad
  local times, where = f.mul_elem, f.where

  --- For a formula of one input a, with the output y.
  ---@param gradient fun(grad: any, a: any, y: any): any
  ---@return lumat.Rule
  local function unary(gradient)
    return {
      backward = function(step, grad, a)
        return gradient(grad, a, step.output)
      end,
    }
  end

  --- For a formula whose gradient is name_grad(grad, its output or its input).
  ---@param name string
  ---@param reads_output boolean
  ---@return lumat.Rule
  local function activation(name, reads_output)
    local gradient = name .. "_grad"
    local rule = unary(function(grad, a, y)
      return f[gradient](grad, reads_output and y or a)
    end)
    rule.activation = { gradient = gradient, reads_output = reads_output }
    return rule
  end

  --- For a formula name(g, x) = g·h(x), which is a step of back-propagation itself.
  ---@param name string
  ---@param derivative? fun(x: any): any that of h, unless it is 0
  ---@return lumat.Rule
  local function linear_in_first(name, derivative)
    return {
      constant_argument = not derivative and 2 or nil,
      backward = function(step, grad, g, x)
        return step.needs[1] and f[name](grad, x),
          derivative and step.needs[2] and chain(chain(grad, g), derivative(x))
      end,
    }
  end

  ---@type table<string, lumat.Rule>
  local rules = {}

  -- stylua: ignore start

  for name in ("eq ne lt le gt ge floor"):gmatch("%S+") do
    rules[name] = { constant = true }
  end

  -- Of one input

  rules.identity = unary(function(grad) return grad end)
  rules.square = unary(function(grad, a) return chain(grad, a) * 2 end)
  rules.sqrt = unary(function(grad, _, y) return over(grad, 2 * y) end)
  rules.exp = unary(function(grad, _, y) return chain(grad, y) end)
  rules.log = unary(function(grad, a) return over(grad, a) end)
  rules.abs = unary(function(grad, a) return chain(grad, f.gt(a, 0) - f.lt(a, 0)) end)
  rules.sin = unary(function(grad, a) return chain(grad, f.cos(a)) end)
  rules.cos = unary(function(grad, a) return -chain(grad, f.sin(a)) end)
  rules.erf = unary(function(grad, a) return chain(grad, f.exp(-a ^ 2)) * (2 / math.pi ^ 0.5) end)
  for name in ("sigmoid tanh relu"):gmatch("%S+") do rules[name] = activation(name, true) end
  for name in ("gelu gelu_tanh silu"):gmatch("%S+") do rules[name] = activation(name, false) end
  rules.softplus = unary(function(grad, a) return chain(grad, f.sigmoid(a)) end)

  -- With parameters, which only in a kernel can need a gradient

  rules.pow = {
    backward = function(step, grad, a, p)
      if type(p) == "number" then
        return p == 0 and chain(grad, 0) or chain(grad, a ^ (p - 1)) * p
      end
      return where(p, chain(chain(grad, f.pow(a, p - 1)), p), 0),
        step.needs[2] and where(a, chain(chain(grad, step.output), f.log(a)), 0)
    end,
  }
  rules.clamp = {
    backward = function(step, grad, a, lo, hi)
      return where(f.eq(a, step.output), grad, 0),
        step.needs[2] and where(f.lt(a, lo), grad, 0),
        step.needs[3] and where(times(f.gt(a, hi), f.ge(a, lo)), grad, 0)
    end,
  }

  -- Of several inputs

  --- Equal inputs get half each.
  local function if_larger(grad, a, b) return chain(grad, f.gt(a, b) + f.ge(a, b)) * 0.5 end

  rules.plus = { backward = function(_, grad) return grad, grad end, reads_only_shapes = true }
  rules.minus = {
    backward = function(step, grad) return grad, step.needs[2] and -grad end,
    reads_only_shapes = true,
  }
  rules.mul_elem = {
    backward = function(step, grad, a, b)
      return step.needs[1] and chain(grad, b), step.needs[2] and chain(grad, a)
    end,
  }
  rules.div_elem = {
    backward = function(step, grad, _, b)
      return step.needs[1] and over(grad, b), step.needs[2] and over(-chain(grad, step.output), b)
    end,
  }
  rules.maximum = {
    backward = function(step, grad, a, b)
      return step.needs[1] and if_larger(grad, a, b), step.needs[2] and if_larger(grad, b, a)
    end,
  }
  rules.minimum = {
    backward = function(step, grad, a, b)
      return step.needs[1] and if_larger(grad, b, a), step.needs[2] and if_larger(grad, a, b)
    end,
  }
  rules.where = {
    constant_argument = 1,
    backward = function(step, grad, cond)
      return nil, step.needs[2] and where(cond, grad, 0), step.needs[3] and where(cond, 0, grad)
    end,
  }

  -- Steps of back-propagation

  rules.mul_grad, rules.log_grad = rules.mul_elem, rules.div_elem
  rules.relu_grad = linear_in_first("relu_grad")
  rules.sigmoid_grad = linear_in_first("sigmoid_grad", function(y) return 1 - 2 * y end)
  rules.tanh_grad = linear_in_first("tanh_grad", function(y) return -2 * y end)
  rules.silu_grad = linear_in_first("silu_grad", function(x)
    local gate = f.sigmoid(x)
    return f.sigmoid_grad(2 + times(x, 1 - 2 * gate), gate)
  end)
  rules.gelu_grad = linear_in_first("gelu_grad", function(x)
    return times(f.exp(x ^ 2 / -2), 2 - x ^ 2) / math.sqrt(2 * math.pi)
  end)
  -- The second derivative of x·sigmoid(u), with u = k·(x + c·x³).
  rules.gelu_tanh_grad = linear_in_first("gelu_tanh_grad", function(x)
    local k, c = math.sqrt(8 / math.pi), 0.044715
    local gate, du = f.sigmoid(times(k * x, 1 + c * x ^ 2)), k * (1 + 3 * c * x ^ 2)
    return f.sigmoid_grad(2 * du + times(x, times(1 - 2 * gate, du ^ 2) + 6 * k * c * x), gate)
  end)

  -- stylua: ignore end

  return rules
end
