---@meta
-- luacheck: no max comment line length
--- lumat.nn as a script sees it.

---@class nn.Layer
---@field class_name string
---@field training boolean
---@field parameters fun(self: nn.Layer): table<string, lumat.Matrix>
---@field to fun(self: nn.Layer, opts: lumat.Placement): nn.Layer
---@field train fun(self: nn.Layer): nn.Layer
---@field eval fun(self: nn.Layer): nn.Layer
---@field compact fun(self: nn.Layer, format: lumat.CompactFormat): nn.Layer
---@field merge_adapter fun(self: nn.Layer): nn.Layer
---@field save fun(self: nn.Layer, path: string)
---@field load fun(self: nn.Layer, source: string|lumat.Entries, opts?: { strict?: boolean }): (self: nn.Layer, missing: string[]?, surplus: string[]?)
---@overload fun(x: lumat.Indices, ...: any): lumat.Matrix, ...: any

---@class nn.WeightedLayer: nn.Layer
---@field weight lumat.Matrix
---@field bias? lumat.Matrix
---@overload fun(x: lumat.Matrix): lumat.Matrix

---@class nn.BatchNorm: nn.WeightedLayer
---@field running_mean lumat.Matrix
---@field running_var lumat.Matrix
---@field num_batches_tracked lumat.Matrix
---@overload fun(x: lumat.Matrix): lumat.Matrix

---@class nn.Embedding: nn.Layer
---@field weight lumat.Matrix
---@overload fun(idx: lumat.Indices): lumat.Matrix

---@class nn.Cell: nn.Layer
---@field weight_ih lumat.Matrix
---@field weight_hh lumat.Matrix
---@field bias_ih lumat.Matrix
---@field bias_hh lumat.Matrix

---@class nn.GRUCell: nn.Cell
---@overload fun(x: lumat.Matrix, h?: lumat.Matrix): lumat.Matrix

---@class nn.LSTMCell: nn.Cell
---@overload fun(x: lumat.Matrix, h?: lumat.Matrix, c?: lumat.Matrix): (h: lumat.Matrix, c: lumat.Matrix)

---@class nn.Sequential: nn.Layer
---@field [integer] nn.Class
---@overload fun(x: lumat.Indices, geometry?: integer[], opts?: table): (y: lumat.Matrix, geometry: integer[]?)

--- A class from nn.class, or one of its layers. Its fields are the script's to choose.
---@class nn.Class: nn.Layer
---@field [any] any
---@overload fun(...: any): any, any, any

--- How a checkpoint holds a parameter or a buffer.
---@class nn.MemberOptions
---@field shape? integer[]
---@field dims? 0|1|2
---@field optional? boolean
---@field transposed? boolean

---@class nn.CrossEntropyOptions
---@field ignore? integer the label of rows that do not count
---@field weight? number[]|lumat.Matrix for each class
---@field label_smoothing? number

--- The factor of the learning rate at a step, which counts from 1.
---@alias nn.Schedule fun(step: integer): number

---@class nn.ScheduleOptions
---@field warmup? integer the steps of a linear rise
---@field cosine? integer the step after which half a cosine has fallen to `floor`
---@field floor? number
---@field steps? integer|integer[] after every so many steps, or after each of these, times `gamma`
---@field gamma? number

--- Parameters, a Lua pattern for their keys, or a test.
---@alias nn.Selection lumat.Matrices|string|fun(key: any, matrix: lumat.Matrix): any

--- Any of the optimizer's settings, for the parameters under `keys`.
---@alias nn.Group { keys: (string|number)[], [string]: any }

---@class nn.OptimizerOptions
---@field lr? number
---@field weight_decay? number
---@field groups? { params: nn.Selection, [string]: any }[]
---@field schedule? nn.Schedule

---@class nn.SGDOptions: nn.OptimizerOptions
---@field momentum? number
---@field nesterov? boolean

---@class nn.AdamOptions: nn.OptimizerOptions
---@field betas? number[]
---@field eps? number

--- The settings may be changed between steps.
---@class nn.Optimizer
---@field lr number
---@field weight_decay number
---@field param_groups nn.Group[]
---@field steps integer how many have been taken
---@field step fun(self: nn.Optimizer, grads: lumat.Matrices)
---@field save fun(self: nn.Optimizer, path: string, opts?: { random_state?: boolean })
---@field load fun(self: nn.Optimizer, path: string): nn.Optimizer

---@class nn.SGD: nn.Optimizer
---@field momentum number
---@field nesterov boolean

---@class nn.Adam: nn.Optimizer
---@field betas number[]
---@field eps number

---@class nn.BatchOptions
---@field size? integer for each rank
---@field shuffle? boolean
---@field drop_last? boolean
---@field distributed? boolean

---@class nn.LoraOptions
---@field rank? integer
---@field alpha? number an adapter's result is multiplied by alpha / rank
---@field use_rslora? boolean divides alpha by the root of the rank instead
---@field dropout? number of an adapter's input
---@field targets? string[] the names of Linear layers, or their last parts

---@class nn
---@field class fun(name: string, parent?: nn.Class|function): nn.Class
---@field parameter fun(matrix: lumat.Matrix, opts?: nn.MemberOptions): lumat.Matrix
---@field buffer fun(matrix: lumat.Matrix, opts?: nn.MemberOptions): lumat.Matrix
---@field BatchNorm fun(size: integer, opts?: { eps?: number, momentum?: number }): nn.BatchNorm
---@field Dropout fun(p?: number): nn.Layer
---@field Embedding fun(count: integer, size: integer): nn.Embedding
---@field GELU fun(opts?: { approximate?: "none"|"tanh" }): nn.Layer
---@field GRUCell fun(input_size: integer, hidden_size: integer): nn.GRUCell
---@field LSTMCell fun(input_size: integer, hidden_size: integer): nn.LSTMCell
---@field LayerNorm fun(size: integer, opts?: { eps?: number, bias?: boolean }): nn.WeightedLayer
---@field Linear fun(input_size: integer, output_size: integer, opts?: { bias?: boolean }): nn.WeightedLayer
---@field LogSoftmax fun(): nn.Layer
---@field Normalize fun(stats: lumat.Stats, opts?: { mode?: "mean"|"meanvar"|"minmax", ddof?: number }): nn.Layer
---@field ReLU fun(): nn.Layer
---@field Sequential fun(layers: nn.Layer[]): nn.Sequential
---@field Sigmoid fun(): nn.Layer
---@field Softmax fun(): nn.Layer
---@field Tanh fun(): nn.Layer
---@field bce_with_logits fun(logits: lumat.Matrix, targets: lumat.Matrix): lumat.Matrix
---@field cross_entropy fun(logits: lumat.Matrix, labels: lumat.Indices, opts?: nn.CrossEntropyOptions): lumat.Matrix
---@field mse fun(a: lumat.Matrix, b: lumat.Matrix): lumat.Matrix
---@field SGD fun(params: lumat.Matrices, opts?: nn.SGDOptions): nn.SGD
---@field Adam fun(params: lumat.Matrices, opts?: nn.AdamOptions): nn.Adam
---@field AdamW fun(params: lumat.Matrices, opts?: nn.AdamOptions): nn.Adam
---@field schedule fun(opts?: nn.ScheduleOptions): nn.Schedule
---@field accumulate_grads fun(total: lumat.Matrices, grads: lumat.Matrices, scale?: number): (total: lumat.Matrices)
---@field accuracy fun(logits: lumat.Matrix, labels: lumat.Indices): number
---@field batches fun(data: lumat.Matrix[], opts?: nn.BatchOptions): (fun(): lumat.Matrix, ...: lumat.Matrix)
---@field clip_grad_norm fun(grads: lumat.Matrices, max: number): (norm: lumat.Matrix)
---@field gradcheck fun(f: (fun(): lumat.Matrix), params: lumat.Matrices, opts?: { step?: number }): (error: number, key: any, i: integer?, j: integer?)
---@field lora fun(model: nn.Layer, opts?: nn.LoraOptions): any
