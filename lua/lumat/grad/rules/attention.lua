--- The gradient rules of attention, rope and rms_norm.

---@type table<string, lumat.Rule>
return {}
