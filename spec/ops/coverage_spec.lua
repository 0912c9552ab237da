local cases = require "spec.support.cases"
local operations = require("lumat.core").internal.operations
local suite = require "spec.support.suite"

local function operations_without(is_covered)
  local missing = {}
  for _, name in ipairs(operations) do
    if not is_covered(name) then
      missing[#missing + 1] = name
    end
  end
  return missing
end

suite.on_cpu("every registered operation", function()
  it("has a case in spec/support/cases", function()
    assert.is_true(#operations > 0)
    assert.are.same({}, operations_without(cases.named))
  end)

  it("has a line in the manual", function()
    local chapters = suite.read_file("docs/matrices.md") .. suite.read_file("docs/training.md")
    local undocumented = operations_without(function(name)
      return chapters:find("[`.]" .. name .. "[`(]")
    end)
    assert.are.same({}, undocumented)
  end)
end)
