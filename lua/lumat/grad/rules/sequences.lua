--- The gradient rules of recurrent layers and the CTC loss.

---@type table<string, lumat.Rule>
return {}
