--- The files that make up a model's folder.
local file_names = {}

---@param text string
---@return string[]
local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

file_names.WEIGHTS = "model.safetensors"

file_names.TOKENIZER = words [[
  tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json
  vocab.txt vocab.json merges.txt tokenizer.model spiece.model sentencepiece.bpe.model
]]

file_names.SENTENCE_MODEL = "config_sentence_transformers.json"

--- The settings of sentence-transformers' first module are in the first of these that exists.
file_names.SENTENCE_MODULE = words [[
  sentence_bert_config.json sentence_roberta_config.json sentence_distilbert_config.json
  sentence_camembert_config.json sentence_albert_config.json sentence_xlm-roberta_config.json
  sentence_xlnet_config.json
]]

--- What save_pretrained takes along, beside the files of the modules that modules.json names.
file_names.COPIED = words(
  [[
  config.json generation_config.json preprocessor_config.json chat_template.jinja chat_template.json
  additional_chat_templates/default.jinja additional_chat_templates/tool_use.jinja
  processor_config.json normalizer.json modules.json config_sentence_transformers.json
]]
    .. table.concat(file_names.TOKENIZER, " ")
    .. " "
    .. table.concat(file_names.SENTENCE_MODULE, " ")
)

--- Each names the shards of the weights.
file_names.INDEXES = words "model.safetensors.index.json pytorch_model.bin.index.json"

--- Weights that transformers may read instead of model.safetensors, or on top of it.
file_names.OTHER_WEIGHTS = words [[
  pytorch_model.bin tf_model.h5 flax_model.msgpack
  adapter_config.json adapter_model.safetensors adapter_model.bin
]]

--- What a folder that modules.json names may hold.
file_names.IN_MODULE = words "config.json model.safetensors pytorch_model.bin"

return file_names
