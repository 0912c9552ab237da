---@meta lumat.dist
-- luacheck: no unused args

---@class dist
---@field rank fun(): integer
---@field size fun(): integer
---@field local_rank fun(): integer
---@field barrier fun()
---@field seed fun(n: integer)
---@field merge fun(stats: lumat.Stats): lumat.Stats
local dist = {}

---@generic X: lumat.Matrix|lumat.Matrices
---@param x X
---@param opts? { root?: integer }
---@return X x
function dist.broadcast(x, opts) end

---@generic X: lumat.Matrix|lumat.Matrices
---@param x X
---@param opts? { weight?: number }
---@return X x
function dist.average(x, opts) end

return dist
