--- What transformers' classes of tokenizer make of a folder.
local settings = require "lumat.models.loading.settings"
local stages = require "lumat.tokenizer.stages"

---@class lumat.TokenizerClass
---@field model? string the type for which the other fields hold
---@field is_byte_level? boolean and for BPE, whether that is byte-level
---@field stages? fun(options: lumat.TokenizerOptions): lumat.TokenizerDescription
---@field tokens? table<string, string|table> the default for each role
---@field vocabulary? string|false the file that it is built from where there is no tokenizer.json
---@field replaces? table<string, string> stages of a tokenizer.json, and the options that do so
---@field sets_prefix_space? boolean whether add_prefix_space changes a ByteLevel of any file

---@param ... table<string, any>
---@return table<string, any>
local function joined(...)
  return settings.flattened { ... }
end

---@type lumat.TokenizerClass
local BYTE_LEVEL = { sets_prefix_space = true }

---@type lumat.TokenizerClass
local BERT = joined(BYTE_LEVEL, {
  model = "WordPiece",
  stages = stages.bert,
  tokens = {
    unk_token = "[UNK]",
    sep_token = "[SEP]",
    pad_token = "[PAD]",
    cls_token = "[CLS]",
    mask_token = "[MASK]",
  },
  vocabulary = "vocab.txt",
  replaces = {
    normalizer = "do_lower_case strip_accents tokenize_chinese_chars",
    post_processor = "cls_token sep_token",
  },
})

local ROBERTA_TOKENS = joined(
  settings.each("<s>", "bos_token cls_token"),
  settings.each("</s>", "eos_token sep_token"),
  { unk_token = "<unk>", pad_token = "<pad>", mask_token = "<mask>" }
)
local MASK_AFTER_SPACE = { content = "<mask>", lstrip = true }

local MPNET = joined(BERT, {
  stages = stages.mpnet,
  tokens = joined(ROBERTA_TOKENS, { unk_token = "[UNK]", mask_token = MASK_AFTER_SPACE }),
})

local END_OF_TEXT = "<|endoftext|>"
local GPT2 = joined(BYTE_LEVEL, {
  model = "BPE",
  is_byte_level = true,
  stages = stages.gpt2,
  tokens = settings.each(END_OF_TEXT, "bos_token eos_token unk_token"),
  vocabulary = "vocab.json",
})

local WHISPER = joined(GPT2, { stages = stages.whisper })

local QWEN2 = joined(GPT2, {
  stages = stages.qwen2,
  tokens = settings.each(END_OF_TEXT, "eos_token unk_token pad_token"),
})

local ROBERTA = joined(GPT2, {
  stages = stages.roberta,
  tokens = ROBERTA_TOKENS,
  replaces = { post_processor = "cls_token sep_token add_prefix_space trim_offsets" },
})

local LLAMA = {
  model = "BPE",
  is_byte_level = false,
  stages = stages.llama,
  replaces = settings.each("legacy add_prefix_space", "normalizer pre_tokenizer decoder"),
}

local XLM_ROBERTA = {
  model = "Unigram",
  stages = stages.xlm_roberta,
  tokens = ROBERTA_TOKENS,
  replaces = joined(
    settings.each("add_prefix_space", "pre_tokenizer decoder"),
    { post_processor = "bos_token eos_token" }
  ),
}

---@type lumat.TokenizerClass
local FILE_ALONE = {}

local classes = {}

--- The classes that split text as their tokenizer.json does, without "Fast" in their names.
---@type table<string, lumat.TokenizerClass>
classes.BY_NAME = joined(
  settings.each(BERT, "BertTokenizer DistilBertTokenizer ElectraTokenizer MobileBertTokenizer"),
  settings.each(BERT, "ConvBertTokenizer SqueezeBertTokenizer"),
  settings.each(ROBERTA, "RobertaTokenizer BartTokenizer LongformerTokenizer"),
  settings.each(BYTE_LEVEL, "GPTNeoXTokenizer CodeGenTokenizer DebertaTokenizer"),
  settings.each(FILE_ALONE, "TokenizersBackend PreTrainedTokenizer T5Tokenizer GemmaTokenizer"),
  { GPT2Tokenizer = GPT2, MPNetTokenizer = MPNET, Qwen2Tokenizer = QWEN2 },
  { LlamaTokenizer = LLAMA, WhisperTokenizer = WHISPER, XLMRobertaTokenizer = XLM_ROBERTA }
)

local BY_MODEL_TYPE =
  joined(settings.each(BERT, "bert distilbert"), settings.each(QWEN2, "qwen2 qwen3"), {
    gpt2 = GPT2,
    mpnet = MPNET,
    roberta = ROBERTA,
    whisper = WHISPER,
    ["xlm-roberta"] = XLM_ROBERTA,
  })
local IGNORES_CLASS = settings.each(true, "mistral modernbert phi3")

--- For a folder that names neither a class nor a known type of model.
local UNNAMED = joined(BERT, { vocabulary = false })

---@param name? string
---@param model_type? string
---@return lumat.TokenizerClass
function classes.choose(name, model_type)
  return IGNORES_CLASS[model_type] and FILE_ALONE
    or name and classes.BY_NAME[name:gsub("Fast$", "")]
    or BY_MODEL_TYPE[model_type]
    or UNNAMED
end

return classes
