-- The right arguments of every public function, as words that a Scene turns into values.
-- A word that ends in ? may be nil, and a function with several signatures takes any of them.
local internal = require("lumat.native").internal

local signatures = {}

local function define(owner, by_names)
  for names, words in pairs(by_names) do
    for name in names:gmatch("%S+") do
      signatures[owner .. "." .. name] = type(words) == "table" and words or { words }
    end
  end
end

-- The signatures of operations follow from the catalogue. An input is m×n, and a parameter's word
-- depends on its type, but for these operations, whose arguments have to fit each other.
local FITTING = {
  attention = "mn kn kn attention_options?",
  avg_pool2d = "mn pool_window",
  batch_norm = "mn 1n 1n fraction?",
  clamp = "mn fraction n",
  conv1d = "mn kn 1k? sequence_window",
  conv2d = "mn k1 1k? image_window",
  layer_norm = "mn 1n 1n fraction?",
  linear = "mk weight 1n?",
  max_pool2d = "mn pool_window",
  mul = "mk kn number? beta? transpose? transpose?",
  rms_norm = "mn 1n fraction?",
  searchsorted = "1k mn",
  take_rows = "nk labels",
  sum_rows_by = "mk labels n",
}
local WORD_OF_TYPE = {
  Matrix = "mn",
  Indices = "labels",
  NormalizeOptions = "normalize_options",
  RopeOptions = "rope_options",
  SortOptions = "sort_options",
  integer = "j",
  number = "number",
}

local function listed(arguments, word_of)
  local list = {}
  for k, argument in ipairs(arguments) do
    list[k] = word_of(argument, k) .. (argument.is_optional and "?" or "")
  end
  return table.concat(list, " ")
end

for _, name in ipairs(internal.operations) do
  local operation = internal.declaration(name)
  local is_elementwise = operation.kind == "elementwise"
  local arguments = FITTING[name]
    or listed(operation.arguments, function(argument, k)
      local may_broadcast = is_elementwise and k > 1 and k <= operation.input_count
      return may_broadcast and "operand" or WORD_OF_TYPE[argument.type]
    end)
  local out_form = operation.kind ~= "without_out" and "out " .. arguments or nil
  define("lumat", { [name] = arguments })
  define("matrix", { [name] = { arguments, out_form } })
  if is_elementwise then
    define(
      "fn",
      { [name] = listed(operation.arguments, function()
        return "element"
      end) }
    )
  end
end

define("lumat", {
  ["zeros ones empty rand randn"] = "m n placement?",
  ["eye randperm"] = "n placement?",
  ["concat_rows concat_cols"] = "matrices",
  ["devices threads simd info sync empty_cache"] = "",
  ["seed set_threads stats set_garbage_limit"] = "j",
  matrix = "rows placement?",
  full = "m n number placement?",
  arange = "number n placement?",
  onehot = "labels n placement?",
  ["is_matrix quantize"] = "mn",
  set_default = "placement",
  random_state = "",
  cause = "mode",
  set_random_state = "random_state",
  set_tf32 = "boolean",
  memory = "device?",
  set_decoded_limit = "j?",
  load = { "matrix_file placement?", "archive_file placement?" },
  open = "stats_file",
  each = "archive_file placement?",
  save = { "matrix_path mn save_options?", "archive_path named save_options?" },
  load_stats = "stats_file",
  stats_from_kaldi = "kaldi_stats",
  save_stats = "path stats",
  wrap = "pointer m n",
  scope = "loss",
  recompute = "loss",
  autocast = "precision loss",
  grad = "loss parameters",
  with_gradient = "formula formula",
  kernel = "formula",
  cuda_kernel = "cuda_source cuda_name",
})

define("matrix", {
  ["nrow ncol shape dtype device totable create clone detach free keep data stride"] = "mn",
  ["row"] = "mn i",
  ["col"] = "mn j",
  rows = "mn i m?",
  cols = "mn j n?",
  get = "mn i j",
  set = "mn i j number",
  item = "11",
  reshape = "mn n m",
  fill = "mn number",
  copy = { "mn mn", "mn mn_int" },
  to = "mn placement",
})

define("matrix_operators", {
  ["__add __sub __div"] = { "mn operand", "number mn" },
  ["__unm __tostring __gc"] = "mn",
  __mul = { "mk kn", "number mn" },
  __pow = "mn number",
  __index = "mn i",
  __newindex = "mn i number",
})

define("stats", {
  ["count ncol mean min max to_kaldi"] = "stats",
  var = "stats fraction?",
  update = "stats kn",
  merge = "stats stats",
  save = "stats path",
})
define("stats_operators", { ["__tostring __gc"] = "stats" })

define("kernel", {
  ["__call rowsum colsum allsum"] = "kernel mn operand",
  into = "kernel mn mn operand",
  __tostring = "kernel",
})

define("nn", {
  ["LogSoftmax ReLU Sigmoid Softmax Tanh"] = "",
  ["BatchNorm LayerNorm"] = "n eps_options?",
  ["Embedding GRUCell LSTMCell"] = "n k",
  ["SGD Adam AdamW"] = "parameters optimizer_options?",
  ["parameter buffer"] = "1n dims_options?",
  ["mse bce_with_logits"] = "mn mn",
  accuracy = { "mn labels", "mn mn" },
  cross_entropy = { "mn labels loss_options?", "mn mn loss_options?" },
  Linear = "n k linear_options?",
  Dropout = "fraction?",
  GELU = "gelu_options?",
  Normalize = "stats",
  Sequential = "layers",
  class = "device class?",
  batches = "matrices batch_options?",
  clip_grad_norm = "named fraction",
  gradcheck = "loss few_parameters",
})

define("nn", {
  SiLU = "",
  RMSNorm = "n eps_options?",
  MultiheadAttention = "n j linear_options?",
  TransformerEncoderLayer = "n j transformer_options",
  KVCache = "layer",
  schedule = "schedule_options?",
  accumulate_grads = "named named fraction?",
  lora = "perceptron lora_options",
})

define("nn", {
  ["GRU LSTM"] = "n k recurrent_options?",
  ctc_loss = "mn targets ctc_options",
  ctc_decode = "mn ctc_options?",
})

define("nn", {
  ["Flatten GlobalAvgPool"] = "",
  ["AvgPool2d MaxPool2d"] = "j pool_options?",
  ["Conv1d Conv2d"] = "n k j convolution_options?",
  BatchNorm2d = "n eps_options?",
})

define("layer", {
  ["parameters train eval"] = "layer",
  to = "layer placement",
  compact = "layer compact_format",
  merge_adapter = "adapted",
  save = "layer path",
  load = { "layer layer_file", "layer layer_entries" },
})
define("layer_operators", {
  __call = {
    "layer input",
    "layer input image_size",
    "cell mn mk? mk?",
    "recurrent mn two_lengths state?",
  },
  __tostring = "layer",
})

define("optimizer", {
  step = "optimizer named",
  save = "optimizer path",
  load = "optimizer optimizer_file",
})

define("nerv", {
  ["CuMatrixFloat CuMatrixDouble MMatrixFloat MMatrixDouble MMatrixInt"] = "m n",
  set_device = "device",
  set_early_indexing = "boolean",
  ChunkFile = "chunk_path chunk_mode",
})

define(
  "nerv_class",
  { new_from_host = "mn_nerv", wrap = "mn", load = "read_handle", perm_gen = "n" }
)

define("nerv_file", {
  ["read_chunk get_chunkdata _get_chunkdata"] = "chunk_reader chunk_id",
  write_chunk = "chunk_writer chunk",
  write_chunkdata = "chunk_writer chunk_metadata chunk",
  _write_chunkdata = "chunk_writer chunk_text chunk",
  ["close _close"] = { "chunk_reader", "chunk_writer" },
})

define("nerv_matrix", {
  ["nrow ncol dim get_dataref_value tostring create new_to_host"] = "mn_nerv",
  ["rowsum colsum rowmax rowmax_idx trans"] = "mn_nerv",
  ["sigmoid softmax"] = { "mn_nerv", "mn_nerv mn_nerv" },
  ["colsame log_elem"] = "mn_nerv mn_nerv",
  ["sigmoid_grad mul_elem"] = "mn_nerv mn_nerv mn_nerv",
  ["copy_from copy_fromh copy_fromd copy_toh copy_tod"] = "mn_nerv mn_nerv bit? i? bit?",
  copy_rows_fromh_by_idx = "1n_nerv kn_nerv zeros_nerv bit?",
  add = "mn_nerv mn_nerv mn_nerv number? number?",
  mul = "mn_nerv mk_nerv kn_nerv number? number? transpose? transpose?",
  add_row = "mn_nerv 1n_nerv number?",
  ["scale_rows_by_row scale_row"] = "mn_nerv 1n_nerv",
  scale_rows_by_col = "mn_nerv m1_nerv",
  fill = "mn_nerv number",
  clip = "mn_nerv fraction n",
  expand_frm = "mn_nerv mn_nerv bit",
  rearrange_frm = "mn_nerv mn_nerv j",
  decompress = "zeros_nerv n",
  get_elem = "mn_nerv bit",
  set_elem = "mn_nerv bit number",
  generate = "mn_nerv generator",
  save = "mn_nerv write_handle",
  clear_profile = "",
})

define("nerv_operators", {
  ["__add __sub"] = "mn_nerv mn_nerv",
  __mul = "mk_nerv kn_nerv",
  __index = "mn_nerv bit",
  __newindex = "row_nerv bit number",
  __tostring = "mn_nerv",
})

define("audio", {
  ["load each"] = "sound_file sound_options?",
  ["fbank mfcc"] = "samples feature_options?",
  resample = "1n rate rate",
  split = "1n j",
  deltas = "mn",
  log_mel = "samples",
})

define("dist", {
  ["rank size local_rank barrier"] = "",
  ["broadcast average"] = { "mn", "named" },
  merge = "stats",
  seed = "n",
})

return signatures
