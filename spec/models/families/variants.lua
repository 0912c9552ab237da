-- Small models of each family: the model_type, the class, the settings as older files have them,
-- and any further files. Each dropout has its own probability, by which it is known.
local joined = require("lumat.models.blocks").joined

local LABELS = { id2label = { ["0"] = "O", ["1"] = "B-NAME", ["2"] = "I-NAME" } }
local SIZES =
  { hidden_size = 16, intermediate_size = 12, num_attention_heads = 4, num_hidden_layers = 2 }

local BERT = joined(SIZES, LABELS, {
  max_position_embeddings = 300,
  hidden_dropout_prob = 0.1,
  attention_probs_dropout_prob = 0.2,
  classifier_dropout = 0.3,
})
local ROBERTA = joined(BERT, { type_vocab_size = 1, layer_norm_eps = 0.01 })
-- stylua: ignore
local DISTILBERT = joined(LABELS, {
  dim = 16, hidden_dim = 12, n_heads = 4, n_layers = 2, max_position_embeddings = 300,
  dropout = 0.1, attention_dropout = 0.2, seq_classif_dropout = 0.3 })
-- stylua: ignore
local MODERNBERT = joined(SIZES, LABELS, {
  num_hidden_layers = 3, max_position_embeddings = 300, global_attn_every_n_layers = 2,
  local_attention = 6, global_rope_theta = 300, local_rope_theta = 20, pad_token_id = 0,
  embedding_dropout = 0.1, attention_dropout = 0.2, mlp_dropout = 0.3, classifier_dropout = 0.4 })
local LINEAR_ROPE = { rope_scaling = { rope_type = "linear", factor = 2.5 } }
-- stylua: ignore
local LLAMA = joined(SIZES, {
  num_key_value_heads = 2, max_position_embeddings = 300, rope_theta = 200,
  attention_dropout = 0.2, pad_token_id = 3 })
local WINDOW = { use_sliding_window = true, sliding_window = 5, max_window_layers = 1 }
-- stylua: ignore
local GEMMA = joined(LLAMA, LINEAR_ROPE, {
  num_hidden_layers = 3, head_dim = 6, query_pre_attn_scalar = 6, sliding_window = 5,
  sliding_window_pattern = 2, rope_local_base_freq = 20 })
-- stylua: ignore
local T5 = {
  d_model = 16, d_kv = 6, d_ff = 12, num_heads = 2, num_layers = 2, dropout_rate = 0.1,
  decoder_start_token_id = 0 }
-- stylua: ignore
local VIT = joined(SIZES, LABELS, {
  image_size = 12, patch_size = 4, hidden_dropout_prob = 0.1, attention_probs_dropout_prob = 0.2 })
local SQUARE = { ["preprocessor_config.json"] = { size = 12 } }
local CROPPED = { size = { shortest_edge = 20 }, crop_size = { height = 8, width = 20 } }
CROPPED = { ["preprocessor_config.json"] = CROPPED }

-- The first of a family also stands for it in the specs that take only one.
-- stylua: ignore
return {
  { "bert", "BertForTokenClassification", BERT },
  { "bert", "BertForSequenceClassification", BERT },
  { "distilbert", "DistilBertForSequenceClassification", DISTILBERT },
  { "distilbert", "DistilBertForTokenClassification", joined(DISTILBERT, { activation = "relu" }) },
  { "distilbert", "DistilBertModel", joined(DISTILBERT, { sinusoidal_pos_embds = true }) },
  { "roberta", "RobertaForSequenceClassification", ROBERTA },
  { "roberta", "RobertaModel", joined(ROBERTA, { pad_token_id = 3 }) },
  { "xlm-roberta", "XLMRobertaForTokenClassification", ROBERTA },
  { "mpnet", "MPNetForSequenceClassification", BERT },
  { "mpnet", "MPNetForTokenClassification", BERT },
  { "mpnet", "MPNetModel", joined(BERT, { hidden_act = "gelu_new" }) },
  { "modernbert", "ModernBertForSequenceClassification",
    joined(MODERNBERT, { classifier_pooling = "mean" }) },
  { "modernbert", "ModernBertForTokenClassification", joined(MODERNBERT, LINEAR_ROPE, {
    norm_bias = true, attention_bias = true, mlp_bias = true, classifier_bias = true,
    hidden_activation = "silu", classifier_activation = "relu", local_attention = 9 }) },
  { "modernbert", "ModernBertModel", MODERNBERT },
  { "gpt2", "GPT2LMHeadModel", { embd_pdrop = 0.1, attn_pdrop = 0.2, resid_pdrop = 0.3 } },
  { "llama", "LlamaForCausalLM", LLAMA },
  { "mistral", "MistralForCausalLM", joined(LLAMA, { sliding_window = 5, head_dim = 6 }) },
  { "qwen2", "Qwen2ForCausalLM", joined(LLAMA, WINDOW, { num_hidden_layers = 3 }) },
  { "qwen2", "Qwen2ForCausalLM",
    joined(LLAMA, WINDOW, { use_sliding_window = false, tie_word_embeddings = true }) },
  { "qwen3", "Qwen3ForCausalLM", joined(LLAMA, WINDOW, { head_dim = 6, rms_norm_eps = 0.01 }) },
  { "gemma3_text", "Gemma3ForCausalLM", GEMMA },
  { "gemma3_text", "Gemma3ForCausalLM", joined(GEMMA, {
    query_pre_attn_scalar = 11, attention_bias = true, tie_word_embeddings = false,
    layer_types = { "full_attention", "sliding_attention", "sliding_attention" } }) },
  { "t5", "T5ForConditionalGeneration", T5 },
  { "t5", "T5ForConditionalGeneration", joined(T5, {
    feed_forward_proj = "gated-gelu", tie_word_embeddings = false,
    num_layers = 3, num_decoder_layers = 2,
    relative_attention_num_buckets = 12, relative_attention_max_distance = 20 }) },
  { "vit", "ViTForImageClassification", VIT, SQUARE },
  { "vit", "ViTModel", joined(VIT, { qkv_bias = false, pooler_output_size = 5 }), SQUARE },
  { "dinov2", "Dinov2ForImageClassification", VIT, CROPPED },
  { "dinov2", "Dinov2Model", joined(VIT, { use_swiglu_ffn = true, mlp_ratio = 2 }), CROPPED },
}
