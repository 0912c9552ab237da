-- Examples of recurrent layers and the CTC loss for spec/grad/rules_spec.lua.
return function(_example) end
