---@meta
-- luacheck: no max comment line length
--- Convolution, pooling and the other layers for images.

---@alias lumat.ImageSize integer[] {height, width}
---@alias lumat.PerAxis integer|integer[] one number for both axes, or {height, width}

---@class lumat.Conv2dOptions
---@field size lumat.ImageSize
---@field kernel lumat.PerAxis
---@field stride? lumat.PerAxis
---@field padding? lumat.PerAxis|"same"|"valid"
---@field dilation? lumat.PerAxis
---@field groups? integer

---@class lumat.Conv1dOptions
---@field lengths? integer[]
---@field kernel integer
---@field stride? integer
---@field padding? integer|"same"|"valid"
---@field dilation? integer
---@field groups? integer

---@class nn.PoolOptions
---@field stride? lumat.PerAxis the kernel, unless given
---@field padding? lumat.PerAxis
---@field ceil_mode? boolean

---@class nn.MaxPoolOptions: nn.PoolOptions
---@field dilation? lumat.PerAxis

---@class nn.AvgPoolOptions: nn.PoolOptions
---@field count_include_pad? boolean

---@class lumat.MaxPoolOptions: nn.MaxPoolOptions
---@field size lumat.ImageSize
---@field kernel lumat.PerAxis

---@class lumat.AvgPoolOptions: nn.AvgPoolOptions
---@field size lumat.ImageSize
---@field kernel lumat.PerAxis

---@alias nn.Conv2dOptions { stride?: lumat.PerAxis, padding?: lumat.PerAxis|"same"|"valid", dilation?: lumat.PerAxis, groups?: integer, bias?: boolean }
---@alias nn.Conv1dOptions { stride?: integer, padding?: integer|"same"|"valid", dilation?: integer, groups?: integer, bias?: boolean }

---@class nn.ImageLayer: nn.Layer
---@overload fun(x: lumat.Matrix, size: lumat.ImageSize): (y: lumat.Matrix, size: lumat.ImageSize)

---@class nn.Conv2d: nn.WeightedLayer
---@overload fun(x: lumat.Matrix, size: lumat.ImageSize): (y: lumat.Matrix, size: lumat.ImageSize)

---@class nn.Conv1d: nn.WeightedLayer
---@overload fun(x: lumat.Matrix, lengths?: integer[]): (y: lumat.Matrix, lengths: integer[]?)

---@class nn.BatchNorm2d: nn.BatchNorm
---@overload fun(x: lumat.Matrix, size: lumat.ImageSize): (y: lumat.Matrix, size: lumat.ImageSize)

---@class nn.Flatten: nn.Layer
---@overload fun(x: lumat.Matrix, size: lumat.ImageSize): lumat.Matrix

---@class nn
---@field AvgPool2d fun(kernel: lumat.PerAxis, opts?: nn.AvgPoolOptions): nn.ImageLayer
---@field BatchNorm2d fun(channels: integer, opts?: { eps?: number, momentum?: number }): nn.BatchNorm2d
---@field Conv1d fun(in_channels: integer, out_channels: integer, kernel: integer, opts?: nn.Conv1dOptions): nn.Conv1d
---@field Conv2d fun(in_channels: integer, out_channels: integer, kernel: lumat.PerAxis, opts?: nn.Conv2dOptions): nn.Conv2d
---@field Flatten fun(): nn.Flatten
---@field GlobalAvgPool fun(): nn.ImageLayer
---@field MaxPool2d fun(kernel: lumat.PerAxis, opts?: nn.MaxPoolOptions): nn.ImageLayer
