-- Published models beside transformers. scripts/compare-models fetches them, and runs this file.
local Comparison = require "spec.models.families.comparison"
local Program = require "spec.cli.program"
local audio = require "lumat.audio"
local lumat = require "lumat"
local models = require "lumat.models"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"

local FLOAT = { device = "cpu", weights = "float" }
-- In float, PyTorch's own gradient for ViT's first queries is 2e-4 from the one in double.
local EACH_GRADIENT = 1e-3

local NEWS = "Angela Merkel met Emmanuel Macron's aides in Zürich, and then flew to São Paulo "
  .. "with the United Nations."
-- It reaches beyond ModernBERT's window, and beyond the distances that share no bucket. It does not
-- repeat itself, since ModernBERT's gradients are then unstable in float, also in PyTorch.
local STORY = "The ferry left at dawn, when the harbour was still grey and the gulls had not yet "
  .. "woken. On deck, a boy counted the lighthouses while his grandmother unwrapped bread, cheese "
  .. "and 3 small apples. Halfway across, the engine coughed twice and stopped. Nobody seemed to "
  .. "mind: the captain fetched a spanner, two farmers went on arguing about the price of hay, and "
  .. "a dog fell asleep on the mail. After forty minutes the boat shuddered and turned north "
  .. "again, past rocks where seals lay in the sun. By noon they could see the island's church, "
  .. "then its red roofs, and at last an old man on the pier, waving his hat as if they had been "
  .. "away for years rather than since Tuesday. He had brought a wheelbarrow for their luggage."
local TEXTS = { STORY, "translate English to German: The house is wonderful.", "東京は晴れ" }

-- Each model that the manual lists, and the class to compare it with.
local PUBLISHED = {
  { "sentence-transformers/all-MiniLM-L6-v2", "BertModel" },
  { "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "BertModel" },
  { "cross-encoder/ms-marco-MiniLM-L6-v2", "BertForSequenceClassification" },
  { "dslim/bert-base-NER", "BertForTokenClassification" },
  {
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "DistilBertForSequenceClassification",
  },
  { "sentence-transformers/distiluse-base-multilingual-cased-v2", "DistilBertModel" },
  { "FacebookAI/roberta-base", "RobertaModel" },
  { "FacebookAI/xlm-roberta-base", "XLMRobertaModel" },
  { "sentence-transformers/all-mpnet-base-v2", "MPNetModel" },
  { "answerdotai/ModernBERT-base", "ModernBertModel" },
  { "openai-community/gpt2", "GPT2LMHeadModel" },
  { "HuggingFaceTB/SmolLM2-135M-Instruct", "LlamaForCausalLM" },
  { "google-t5/t5-small", "T5ForConditionalGeneration" },
  { "google/flan-t5-small", "T5ForConditionalGeneration" },
  { "google/vit-base-patch16-224", "ViTForImageClassification" },
  { "facebook/dinov2-small", "Dinov2Model" },
}

local function fetched(name)
  assert.equal(0, os.execute(("%s/lumat fetch %s >/dev/null"):format(Program.BIN, name)))
  return models.load(name, FLOAT)
end

describe("beside transformers,", function()
  local comparison = Comparison.new()

  local function assert_entities(model)
    local expected, entities =
      comparison:ask("tag", { folder = model.folder, text = NEWS }), model:tag(NEWS)
    assert.same({ 5, 5 }, { #expected, #entities })
    for k, entity in ipairs(entities) do
      local label, score, before, through = unpack(expected[k])
      assert.same({ label, #before + 1, #through }, { entity.label, entity.first, entity.last })
      suite.assert_near(score, entity.score, 1e-4)
    end
  end

  local function assert_vectors(model)
    local texts = { NEWS, TEXTS[2], TEXTS[3] }
    for _, prompt in ipairs { "", "query: " } do
      local rows =
        comparison:ask("embed", { folder = model.folder, texts = texts, prompt = prompt })
      suite.assert_matrix(rows, model:embed(texts, { prompt = prompt }), 1e-5)
    end
  end

  local function assert_saved(model, case)
    local folder = comparison.new_path()
    model:save_pretrained(folder)
    local function results(own)
      local is_embedder = own.kind == "encoder" -- which may have Dense modules
      return is_embedder and own:embed(NEWS) or Comparison.outputs(own, case)
    end
    assert.equal(0, Comparison.assert_close(results(model), results(models.load(folder, FLOAT))))
    os.remove(folder .. "/model.safetensors")
  end

  local function inputs_for(model, class)
    local case = { class = class, folder = model.folder }
    if model.kind == "image" then
      case.images = comparison:ask(
        "paint",
        { stem = comparison.new_path(), sizes = { { 700, 300 }, { 480, 640 } } }
      )
      comparison:assert_prepared(model, case.images)
      return case
    end
    case.sequences = comparison:ask("encode", case, { texts = TEXTS })
    for k, text in ipairs(TEXTS) do
      assert.same(case.sequences[k], model.tokenizer:encode(text))
    end
    case.source = model.kind == "seq2seq" and table.remove(case.sequences, 2) or nil
    return case
  end

  for _, entry in ipairs(PUBLISHED) do
    local name, class = unpack(entry)
    it(name, function()
      collectgarbage()
      local model = fetched(name)
      local case = inputs_for(model, class)
      local outputs = comparison:assert_outputs(model, case)
      if model.generate then
        comparison:assert_greedy_tokens(model, case)
      elseif model.tag then
        assert_entities(model)
      elseif name:find("^sentence") then
        assert_vectors(model)
      end
      local format = "\n%s: outputs within %.1e, gradients within %.1e, each within %.1e"
      print(format:format(name, outputs, comparison:assert_gradients(model, case, EACH_GRADIENT)))
      assert_saved(model, case)
    end)
  end

  it("openai/whisper-tiny", function()
    local parts = {}
    for k, number in ipairs { 1, 2, 3, 4, 5, 3, 1, 5, 2, 4, 1, 3 } do
      parts[k] = audio.load(sounds.recordings[number], { device = "cpu" })
    end
    local model, minute = fetched("openai/whisper-tiny"), lumat.concat_cols(parts)
    comparison:assert_segments(model, minute)
    comparison:assert_segments(model, minute:cols(1, 300000))
  end)
end)
