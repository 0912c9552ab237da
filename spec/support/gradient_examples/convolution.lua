-- Examples of convolution, pooling and batch normalization for spec/grad/rules_spec.lua.
return function(_example) end
