-- Small models of each family: the model_type, the class, and the settings as older files have
-- them. Each dropout has its own probability, by which it is known.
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
}
