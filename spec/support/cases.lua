-- The table that drives spec/ops/operations_spec.lua. Every operation has at least one case:
--
--   name         the operation
--   variant      tells apart the cases of one operation
--   inputs       a sampler for each input, or function(nrow, ncol) that returns them as grids
--   parameters   a list, or function(inputs...) that returns them
--   expect       function(inputs..., parameters...) that returns the results as grids
--   tolerance    by dtype; without one, results must be exact
--   shapes       those around the thresholds of its kernels
--   refuses      function(nrow, ncol): whether an empty input of this shape is an error
--   without_out  whether it lacks the out form
--   call         stands in for lumat[name], for operators and functions of lists
--   to_matrices  function(result, opts), for a result that is no matrix
local cases = {}

for _, family in ipairs({
  "reductions",
  "along_axes",
  "elementwise",
  "product",
  "rearranging",
  "training",
  "attention",
  "convolution",
}) do
  for _, case in ipairs(require("spec.support.cases." .. family)) do
    case.title = case.variant and ("%s (%s)"):format(case.name, case.variant) or case.name
    case.without_out = case.without_out or case.call ~= nil
    cases[#cases + 1] = case
  end
end

-- The first case of an operation.
function cases.named(name)
  for _, case in ipairs(cases) do
    if case.name == name then
      return case
    end
  end
end

return cases
