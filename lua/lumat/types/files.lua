---@meta
-- luacheck: no max comment line length
--- Loading and saving.

---@alias lumat.Format "npy"|"safetensors"|"csv"|"tsv"|"txt"|"ark"|"scp"|"idx"|"npz"|"sharded"|"png"|"jpeg"|"kaldi"|"htk"|"nerv"
---@alias lumat.Entries table<string, lumat.Matrix>
---@alias lumat.EntryIterator fun(): string?, lumat.Matrix?
---@alias lumat.SavedStats lumat.Stats|table<string, lumat.Stats>
---@alias lumat.Savable lumat.Matrix|lumat.Entries|lumat.EntryIterator

---@class lumat.EachOptions: lumat.Placement
---@field format? lumat.Format

---@class lumat.LoadOptions: lumat.EachOptions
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
---@field metadata? table<string, string>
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
---@field read fun(self: lumat.File, name: string, opts?: lumat.Placement): lumat.Matrix
---@field metadata fun(self: lumat.File): table<string, string>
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
