---@meta
-- luacheck: no max comment line length
--- lumat.models as a script sees it.

---@class lumat.ModelOptions
---@field device? lumat.Device
---@field weights? "float"|lumat.CompactFormat by default as stored
---@field precision? lumat.Precision for lumat.autocast around every call
---@field map? boolean false copies the weights, so that the file may be rewritten in place
---@field labels? string[] gives the model a new head for them
---@field kind? "classifier"|"tagger" of that head
---@field adapter? string a folder of LoRA adapters, in PEFT's format

---@class lumat.LossOptions
---@field lengths? integer[]
---@field ignore? integer[] the places in ids that are not to be predicted

---@class lumat.TuneOptions
---@field epochs? integer
---@field batch_size? integer the examples in a step
---@field lr? number at its peak
---@field weight_decay? number
---@field validation? table[]|number examples, or the fraction to hold out
---@field truncate? boolean cuts an example that is beyond the context
---@field batch_tokens? integer the most that are computed at a time
---@field recompute? boolean
---@field seed? integer
---@field checkpoint? string the file to resume from
---@field checkpoint_seconds? number the least time between two writes
---@field on_step? fun(progress: lumat.TuneProgress): boolean? false stops the run

---@class lumat.TuneProgress
---@field step integer
---@field steps integer
---@field epoch integer
---@field epochs integer
---@field loss number of this batch
---@field lr number
---@field tokens integer of this batch
---@field validation? { loss: number, accuracy: number? } on the last step of an epoch

---@class lumat.TuneResult
---@field step integer
---@field steps integer
---@field finished boolean
---@field loss number the mean of the last epoch's steps
---@field validation? { loss: number, accuracy: number?, step: integer, epoch: integer } the best

--- One text, or a list whose entries are texts or pairs of texts.
---@alias lumat.Texts string|(string|string[])[]

---@class lumat.TextOptions
---@field truncate? boolean cuts a text that is beyond the context, which otherwise is an error
---@field special? boolean text that spells a special token becomes that token
---@field prompt? string for embed and classify: put before each text
---@field prompt_name? string one of the model's `prompts`, in place of that

--- A path, or what lumat.load returns for one.
---@alias lumat.Picture string|[lumat.Matrix, lumat.ImageSize]

--- `first` and `last` count the bytes of the text.
---@alias lumat.Entity { label: string, first: integer, last: integer, score: number }

--- The template also gets any other fields.
---@class lumat.Message
---@field role string
---@field content? string|table[] which only a message with tool_calls may lack
---@field tool_calls? table[]

---@class lumat.ChatOptions
---@field tools? string|(string|table)[] JSON text keeps the order of its keys
---@field variables? table<string, any> for the template, such as enable_thinking

--- Gives pieces of text, and then nil, why the text has ended, and its usage.
---@alias lumat.Pieces fun(): string?, ("end"|"stop"|"length")?, lumat.Usage?

---@class lumat.GenerateOptions
---@field max_tokens? integer by default the folder's, or as many as the context holds
---@field temperature? number 0 takes the likeliest token
---@field repetition_penalty? number
---@field top_k? integer
---@field top_p? number
---@field min_p? number
---@field seed? integer for this call's own random sequence
---@field logit_bias? table<integer, number> by id
---@field process? lumat.LogitProcessor
---@field logprobs? boolean
---@field json? boolean|table|string any object, or what fits this schema
---@field choices? string[]
---@field stop? string|string[]
---@field cache? nn.KVCache spares reading again what the last call with it has read

---@class lumat.BatchOptions
---@field max_batch? integer the most sequences that are decoded together
---@field max_positions? integer the most tokens in their cache

---@class lumat.ModelInputs
---@field lengths? integer[]
---@field cache? nn.KVCache for a language model
---@field last? boolean for a language model: only each sequence's last row
---@field cls? boolean for an encoder: only each sequence's first row
---@field memory? table for Whisper and T5, from encode
---@field types? lumat.Indices for an encoder

--- What models.load returns. It has only the methods of its kind.
---@class lumat.Model: nn.Layer
---@field kind "encoder"|"classifier"|"tagger"|"language"|"seq2seq"|"speech"|"image"
---@field model_type string
---@field folder string
---@field tokenizer lumat.Tokenizer
---@field context integer the most tokens of a text
---@field labels string[] a classifier's or a tagger's
---@field prompts table<string, string> an encoder's, by their names
---@field embed fun(self: lumat.Model, inputs: lumat.Texts|lumat.Picture[], opts?: lumat.TextOptions): lumat.Matrix
---@field classify fun(self: lumat.Model, inputs: lumat.Texts|lumat.Picture[], opts?: lumat.TextOptions): lumat.Matrix
---@field tag fun(self: lumat.Model, text: string, opts?: lumat.TextOptions): lumat.Entity[]
---@field logits fun(self: lumat.Model, states: lumat.Matrix, lengths?: integer[]): lumat.Matrix
---@field prepare fun(self: lumat.Model, pictures: string|lumat.Picture[]): lumat.Matrix, lumat.ImageSize
---@field cache fun(self: lumat.Model): nn.KVCache
---@field generate fun(self: lumat.Model, text: string|integer[], opts?: lumat.GenerateOptions): lumat.Pieces
---@field generate_all fun(self: lumat.Model, prompts: (string|integer[]|lumat.Message[])[], opts?: lumat.GenerateOptions|lumat.ChatOptions|lumat.BatchOptions): string[], string[], lumat.Usage[]
---@field sequence fun(self: lumat.Model, method: "generate"|"chat", prompt: string|integer[]|lumat.Message[], opts?: lumat.GenerateOptions|lumat.ChatOptions): lumat.Sequence
---@field chat fun(self: lumat.Model, messages: lumat.Message[], opts?: lumat.GenerateOptions|lumat.ChatOptions): lumat.Pieces
---@field chat_ids fun(self: lumat.Model, messages: lumat.Message[], opts?: lumat.ChatOptions): integer[]
---@field transcribe fun(self: lumat.Model, recording: lumat.Recording, opts?: lumat.TranscribeOptions): string, string?, lumat.Segment[]?
---@field stream fun(self: lumat.Model, recording: lumat.Recording, opts?: lumat.TranscribeOptions): (fun(): string?, string?, lumat.Segment?)
---@field detect_language fun(self: lumat.Model, recording: lumat.Recording): string?, number?
---@field encode fun(self: lumat.Model, source: lumat.Indices): table the memory of Whisper's samples, or of T5's ids
---@field window integer the most samples that Whisper encodes at a time
---@field loss fun(self: lumat.Model, ids: lumat.Indices, opts?: lumat.LossOptions): lumat.Matrix
---@field recompute? boolean whether each layer is called through lumat.recompute
---@field save_adapter fun(self: lumat.Model, folder: string)
---@field save_pretrained fun(self: lumat.Model, path: string) to a folder, or to a .gguf file
---@overload fun(ids: lumat.Indices, opts?: lumat.ModelInputs): lumat.Matrix
