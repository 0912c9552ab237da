---@meta
-- luacheck: no max comment line length
--- The recurrent layers of lumat.nn, and CTC.

---@class nn.RecurrentOptions
---@field num_layers? integer
---@field bidirectional? boolean
---@field bias? boolean
---@field dropout? number between the layers

--- A row for each sequence, with the hidden units of each layer and direction side by side.
---@class nn.RecurrentState
---@field h lumat.Matrix
---@field c? lumat.Matrix only in an LSTM

--- Further layers have `_l1` and so on, and the reverse direction adds `_reverse`.
---@class nn.Recurrent: nn.Layer
---@field weight_ih_l0 lumat.Matrix
---@field weight_hh_l0 lumat.Matrix
---@field bias_ih_l0? lumat.Matrix
---@field bias_hh_l0? lumat.Matrix
---@overload fun(x: lumat.Matrix, lengths?: integer[], state?: nn.RecurrentState): (y: lumat.Matrix, lengths: integer[]?, state: nn.RecurrentState)

---@class nn.CtcDecodeOptions
---@field lengths? integer[]
---@field blank? integer

---@class nn.CtcOptions: nn.CtcDecodeOptions
---@field reduction? "mean"|"sum"|"none"
---@field zero_infinity? boolean

---@class nn
---@field GRU fun(input_size: integer, hidden_size: integer, opts?: nn.RecurrentOptions): nn.Recurrent
---@field LSTM fun(input_size: integer, hidden_size: integer, opts?: nn.RecurrentOptions): nn.Recurrent
---@field ctc_decode fun(log_probs: lumat.Matrix, opts?: nn.CtcDecodeOptions): (labels: integer[][], frames: integer[][])
---@field ctc_loss fun(log_probs: lumat.Matrix, targets: integer[][], opts?: nn.CtcOptions): lumat.Matrix
