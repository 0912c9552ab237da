local generate = require "lumat.generate"
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local sampling = generate.sampling

suite.on_cpu("generate.step", function()
  local new_folder, model = tiny.scratch(), nil
  setup(function()
    model = models.load(tiny.write(new_folder(), "llama"), { device = "cpu" })
  end)

  local function sequence_of(text, opts)
    opts.model, opts.ids = opts.model or model, model.tokenizer:encode(text)
    opts.cache = opts.cache or model:cache()
    return generate.Sequence(opts)
  end

  it("gives each sequence its own tokens, and holds up none for a long prompt", function()
    local short = sequence_of("one", { max_length = 5, logprobs = {} })
    local long = sequence_of(("xyz"):rep(90), { max_length = 273 })
    generate.step { long, short }
    assert.same({ 270, 4 }, { #long.ids, #short.ids })
    for _ = 1, 4 do
      generate.step { long, short }
    end
    assert.same(
      { 273, 5, "length", "length" },
      { #long.ids, #short.ids, long.reason, short.reason }
    )
    for sequence, first in pairs { [short] = 4, [long] = 271 } do
      local logits = model(sequence.ids):logsoftmax()
      for place = first, #sequence.ids do
        assert.equal(logits:row(place - 1):rowargmax():item(), sequence.ids[place])
      end
    end
    local expected = model(short.ids):logsoftmax():rowmax():rows(3, 4):trans()
    suite.assert_matrix({ short.logprobs }, expected, 1e-5)
  end)

  it("applies processors and filters in their order", function()
    local function of_four()
      return lumat.matrix({ 1, 4, 3, 2 }, { device = "cpu" }):log()
    end
    local function without_last_id(logits, ids)
      return ids[#ids] <= 4 and logits:set(1, ids[#ids], -math.huge) or logits
    end
    local sequence =
      sequence_of("x", { processors = { of_four, without_last_id }, end_ids = { 3 } })
    assert.same({ 2, 3 }, { sequence:next_id(), sequence:next_id(), sequence:next_id() })
    assert.equal("end", sequence.reason)

    local function drawn_by(filters)
      local sampler, found = sampling.random(filters), { 0, 0, 0, 0 }
      lumat.seed(1)
      for _ = 1, 60 do
        found[sampler(of_four())] = 1
      end
      return found
    end
    assert.same({ 0, 1, 0, 0 }, drawn_by { sampling.top_k(2), sampling.top_p(0.5) })
    assert.same({ 0, 1, 1, 0 }, drawn_by { sampling.top_p(0.5), sampling.top_k(2) })
  end)

  it("refuses what cannot be decoded", function()
    local function all_rows(ids)
      return model(ids)
    end
    local function without_cache(ids)
      return model(ids, { last = true })
    end
    local twice = sequence_of("x", {})
    for cause, call in pairs {
      ["ids must be a list with at least one id"] = { sequence_of, "", {} },
      ["stop needs a tokenizer"] = { sequence_of, "x", { stop = { "." } } },
      ["processors must be a list of functions"] = { sequence_of, "x", { processors = { 1 } } },
      ["sequences must be a list of sequences"] = { generate.step, twice },
      ["sequence 2 has the cache of an earlier one"] = { generate.step, { twice, twice } },
      ["gave 2 rows of logits"] = { generate.step, { sequence_of("xy", { model = all_rows }) } },
      ["has added nothing to its cache"] = {
        generate.step,
        { sequence_of(("x"):rep(270), { model = without_cache }) },
      },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, "sequence_spec.lua:", cause)
    end
  end)
end)
