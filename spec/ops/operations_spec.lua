-- Every operation against the reference, over device, dtype, shape and view.
local Problem = require "spec.support.problem"
local cases = require "spec.support.cases"
local layouts = require "spec.support.layouts"
local shapes = require "spec.support.shapes"
local suite = require "spec.support.suite"

local WHOLE = { layouts.whole }
local ALIGNED = { inputs = { layouts.aligned }, out = layouts.aligned }
local STRIDED = { inputs = { layouts.odd_stride }, out = layouts.odd_stride }
local SKEWED = { inputs = { layouts.off_by_1, layouts.odd_stride }, out = layouts.off_by_3 }

-- Where out starts, in rows and columns from an input.
local SHIFTS = { { 0, 0 }, { 0, 1 }, { 0, -1 }, { 1, 0 }, { -1, 0 } }

local function describe_case(case, opts)
  local function sampled(shape)
    return Problem.sampled(case, opts, shape)
  end

  it("gives a new result", function()
    for _, shape in ipairs(shapes.small) do
      local problem = sampled(shape)
      problem:check_new(WHOLE)
      problem:check_new(SKEWED.inputs, #problem.inputs == 1)
    end
  end)

  it("keeps within views", function()
    for _, shape in ipairs(shapes.small) do
      local problem = sampled(shape)
      for _, combination in ipairs(layouts.combinations) do
        problem:check_views(combination)
      end
    end
  end)

  it("handles empty matrices", function()
    for _, shape in ipairs(shapes.empty) do
      local problem = sampled(shape)
      if case.refuses and case.refuses(unpack(shape)) then
        suite.assert_fails(function()
          problem:run(problem:place_inputs(WHOLE))
        end, "lumat.")
      else
        problem:check_new(WHOLE)
        problem:check_views(STRIDED)
      end
    end
  end)

  -- The sizes of a launch depend on neither the dtype nor the variant.
  if opts.dtype == "float" and case == cases.named(case.name) then
    it("handles more than 65,535 rows #large", function()
      sampled(shapes.tall):check_views(STRIDED)
    end)
  end

  local can_overlap = not case.without_out and sampled({ 1, 1 }):can_overlap(1)
  if can_overlap then
    it("works in place and on overlapping views", function()
      for _, shape in ipairs({ { 5, 5 }, { 9, 70 } }) do
        local problem = sampled(shape)
        for k = 1, #problem.inputs do
          for _, shift in ipairs(SHIFTS) do
            problem:check_overlap(k, shift[1], shift[2], layouts.aligned)
            problem:check_overlap(k, shift[1], shift[2], layouts.off_by_2)
          end
        end
      end
    end)
  end

  if #case.shapes > 0 then
    it("is right on both sides of each threshold #large", function()
      for _, shape in ipairs(case.shapes) do
        local problem = sampled(shape)
        problem:check_new(WHOLE)
        if can_overlap and problem:is_large() and problem:keeps_shape() then
          problem:check_overlap(1, 0, 0, layouts.off_by_1)
        else
          problem:check_views(SKEWED)
        end
        if not problem:is_large() then
          problem:check_views(ALIGNED)
        end
      end
    end)
  end
end

for _, case in ipairs(cases) do
  suite.on_each_placement(case.title, function(opts)
    describe_case(case, opts)
  end)
end
