-- Examples of attention, rope and rms_norm for spec/grad/rules_spec.lua.
return function(_example) end
