---@meta
-- luacheck: no max comment line length
--- Loading and saving.

---@alias lumat.Format "npy"|"safetensors"|"csv"|"tsv"|"txt"|"ark"|"scp"|"idx"|"npz"|"sharded"|"png"|"jpeg"|"kaldi"|"htk"|"nerv"|"gguf"
---@alias lumat.Entries table<string, lumat.Matrix>
---@alias lumat.Tensors table<string, lumat.Weight> GGUF also holds quantized weights
---@alias lumat.GgufType "uint8"|"int8"|"uint16"|"int16"|"uint32"|"int32"|"uint64"|"int64"|"float"|"double"|"bool"|"string"
---@alias lumat.EntryIterator fun(): string?, lumat.Matrix?
---@alias lumat.SavedStats lumat.Stats|table<string, lumat.Stats>
---@alias lumat.Savable lumat.Matrix|lumat.Tensors|lumat.EntryIterator

---@class lumat.EachOptions: lumat.Placement
---@field format? lumat.Format

---@class lumat.ReadOptions: lumat.Placement
---@field map? boolean

---@class lumat.LoadOptions: lumat.EachOptions, lumat.ReadOptions
---@field columns? (string|integer)[]
---@field header? boolean
---@field delimiter? string
---@field decimal? "."|","
---@field skip? integer
---@field max_rows? integer
---@field keep_empty_rows? boolean
---@field missing? (string|number)[]
---@field categories? boolean|table<string|integer, string[]>

---@class lumat.SaveOptions
---@field format? lumat.Format
---@field names? string[]
---@field metadata? table<string, any> strings, except in GGUF
---@field types? table<string, lumat.GgufType>
---@field shapes? table<string, integer[]>
---@field text? boolean
---@field vectors? boolean
---@field scp? string
---@field compress? boolean
---@field kind? string
---@field period? number

--- What lumat.open returns.
---@class lumat.File
---@field names fun(self: lumat.File): string[]
---@field shape fun(self: lumat.File, name: string): integer[]
---@field dtype fun(self: lumat.File, name: string): string
---@field read fun(self: lumat.File, name: string, opts?: lumat.Placement|lumat.ReadOptions): any a matrix, or from GGUF also a quantized weight
---@field metadata fun(self: lumat.File): table<string, any>
---@field close fun(self: lumat.File)

---@class lumat.Stats
---@field to_kaldi fun(self: lumat.Stats): lumat.Matrix

--- The format decides what `load` returns: a lumat.Matrix or lumat.Entries, then details of the file.
---@class lumat
---@field load fun(path: string, opts?: lumat.LoadOptions): (value: any, details: any, metadata: table?)
---@field save fun(path: string, value: lumat.Savable, opts?: lumat.SaveOptions)
---@field open fun(path: string, opts?: { format?: lumat.Format }): lumat.File
---@field each fun(path: string, opts?: lumat.EachOptions): fun(): string, lumat.Matrix
---@field stats_from_kaldi fun(matrix: lumat.Matrix): lumat.Stats
---@field load_stats fun(path: string): lumat.SavedStats
---@field save_stats fun(path: string, value: lumat.SavedStats)
---@field set_decoded_limit fun(bytes?: integer)
