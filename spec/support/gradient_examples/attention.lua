-- Examples of attention, rope and rms_norm for spec/grad/rules_spec.lua.
local lumat = require "lumat"

-- stylua: ignore
return function(example)
  example("attention", "across sequences", { { 2, 2 }, { 3, 2 }, { 3, 1 } }, lumat.attention)
  example("attention", "of one input thrice", { { 5, 4 } }, function(a)
    return lumat.attention(a, a, a, { heads = 2, causal = true, lengths = { 2, 3 } })
  end)
  example("rope", "of halves", { { 3, 4 } }, lumat.rope)
  example("rope", "interleaved", { { 3, 8 } }, function(a)
    return a:rope { heads = 2, base = 3, first = 5, lengths = { 1, 2 }, interleaved = true }
  end)
  example("rms_norm", "with a row", { { 3, 4 }, { 1, 4 } }, lumat.rms_norm)
  example("rms_norm", "of a twice", { { 3, 4 } }, function(a) return lumat.rms_norm(a, a, 0.1) end)
end
