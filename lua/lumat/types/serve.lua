---@meta
-- luacheck: no max comment line length
--- What models.start takes and gives, beyond what lua/lumat/serve/ defines by name.

---@class lumat.WorkerOptions: lumat.ModelOptions
---@field threads? integer by default as many as the caller has
---@field max_batch? integer the most jobs in one call of the model
---@field max_positions? integer the most tokens that all running sequences hold together
---@field max_queue? integer the most unfinished jobs

---@class lumat.Description
---@field kind string
---@field model_type string
---@field context? integer
---@field labels? string[]

---@class lumat.Worker
---@field embed fun(self: lumat.Worker, texts: lumat.Texts, opts?: lumat.TextOptions): lumat.Matrix
---@field classify fun(self: lumat.Worker, texts: lumat.Texts, opts?: lumat.TextOptions): lumat.Matrix
---@field tag fun(self: lumat.Worker, text: string, opts?: table): table[]
---@field generate fun(self: lumat.Worker, text: string|integer[], opts?: lumat.GenerateOptions): lumat.Pieces
---@field chat fun(self: lumat.Worker, messages: lumat.Message[], opts?: lumat.GenerateOptions|lumat.ChatOptions): lumat.Pieces
---@field transcribe fun(self: lumat.Worker, recording: lumat.Recording, opts?: lumat.TranscribeOptions): string, string?, lumat.Segment[]?
---@field detect_language fun(self: lumat.Worker, recording: lumat.Recording): string?, number?
---@field count_tokens fun(self: lumat.Worker, texts: lumat.Texts): integer
---@field describe fun(self: lumat.Worker): lumat.Description
