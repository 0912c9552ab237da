local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local function error_of(...)
  local succeeded, problem = pcall(...)
  assert.is_false(succeeded)
  assert.is_string(problem)
  return problem
end

local function exhaust()
  return lumat.empty(2 ^ 24, 2 ^ 24, { device = "cpu" })
end

suite.on_cpu("lumat.cause", function()
  it("names the cause, also through layers, coroutines and tracebacks", function()
    assert.equal("out_of_memory", lumat.cause(error_of(exhaust)))
    local Greedy = nn.class("Greedy")
    Greedy.forward = exhaust
    local problem = error_of(nn.Sequential { Greedy() }, lumat.ones(1, 1))
    suite.assert_contains(problem, "out of memory", '\n  in "0" of Sequential')
    assert.equal("out_of_memory", lumat.cause(problem))
    assert.equal("out_of_memory", lumat.cause(debug.traceback(error_of(coroutine.wrap(exhaust)))))
  end)

  it("keeps the cause of an error that another call adopts", function()
    local problem = error_of(check.fail_on_behalf, "outer", error_of(exhaust))
    assert.matches("outer: [^[]*%[cause: out_of_memory%]$", problem)
  end)

  it("is nil for other errors, and for what is no text", function()
    assert.is_nil(lumat.cause(error_of(lumat.zeros, -1, 1)))
    assert.is_nil(lumat.cause({}))
    assert.is_nil(lumat.cause(nil))
  end)

  it("is not taken from a text that a message quotes", function()
    local tag = " [cause: full_queue]"
    for _, text in ipairs { tag, tag .. "\n", tag .. tag .. "\nx", tag .. "\0", "out of memory" } do
      assert.is_nil(lumat.cause(error_of(lumat.load, text)))
      assert.is_nil(lumat.cause(error_of(lumat.zeros, 1, 1, { device = text })))
      assert.is_nil(lumat.cause(error_of(nn.Linear(1, 1), text)))
      assert.is_nil(lumat.cause(error_of(check.fail, "call", "%s", text)))
      assert.is_nil(lumat.cause(error_of(function()
        lumat.ones(1, 1)[text] = 1
      end)))
      local problem = error_of(check.fail_because, "cancelled", "call", "%s", text)
      assert.equal("cancelled", lumat.cause(problem))
    end
  end)
end)
