---@meta
--- The types that the declarations of operations name.

---@alias lumat.Input lumat.Matrix|number
---@alias lumat.Indices lumat.Matrix|integer[]
---@alias lumat.Weight lumat.Matrix|lumat.Quantized
---@alias lumat.Transpose "N"|"T"

---@class lumat.NormalizeOptions
---@field mode? "mean"|"meanvar"|"minmax"
---@field ddof? number
---@field stats? lumat.Stats
---@field window? integer measure each row by the rows near it; there are then no statistics
---@field center? boolean
---@field min_window? integer

---@class lumat.SortOptions
---@field descending? boolean

--- An input, a parameter or a result.
---@class lumat.Declared
---@field name string
---@field type string
---@field is_optional boolean

--- An operation, as the native module describes it.
---@class lumat.Declaration
---@field kind "plain"|"elementwise"|"without_out"
---@field arguments lumat.Declared[] the inputs, then the parameters
---@field input_count integer
---@field results lumat.Declared[]
