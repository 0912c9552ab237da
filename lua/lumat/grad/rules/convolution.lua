--- The gradient rules of convolution, pooling and batch normalization.

---@type table<string, lumat.Rule>
return {}
