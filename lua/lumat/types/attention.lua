---@meta
--- The options of attention and rope.

---@class lumat.AttentionOptions
---@field heads? integer 1 by default
---@field kv_heads? integer the heads of k and v; by default `heads`
---@field causal? boolean
---@field scale? number by default 1 / sqrt(the size of a head)
---@field lengths? integer[] the rows of q in each sequence
---@field key_lengths? integer[] those of k and v; by default `lengths`

---@class lumat.RopeOptions
---@field heads? integer 1 by default
---@field base? number 10000 by default
---@field frequencies? number[] in place of `base`: the angle that each pair turns by in a position
---@field first? integer the position of each sequence's first row; 1 by default
---@field lengths? integer[]
---@field interleaved? boolean
