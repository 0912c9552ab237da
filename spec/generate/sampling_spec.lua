local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

-- The two last are in another group of the draw than the others.
local IDS, WEIGHTS = { 98, 99, 257, 264 }, { 2, 4, 1, 3 }

suite.on_each_device("sampling", function(device)
  local new_folder, model = tiny.scratch(), nil
  setup(function()
    model = models.load(tiny.write(new_folder(), "llama"), { device = device })
    local logits = lumat.full(1, tiny.VOCABULARY, -math.huge, { device = "cpu" })
    for k, id in ipairs(IDS) do
      logits:set(1, id, math.log(WEIGHTS[k] / 2))
    end
    function model.forward()
      return logits:to { device = device }
    end
  end)

  -- The new ids, and the usage.
  local function drawn(opts, prompt)
    local sequence, ids = model:sequence("generate", prompt or "x", opts), {}
    for id in sequence.next_id, sequence do
      ids[#ids + 1] = id
    end
    return ids, sequence:usage()
  end

  it("draws by the probabilities that min_p and logit_bias leave", function()
    local draws = device == "cpu" and 250 or 30
    for _, case in ipairs {
      { { temperature = 1 }, { 2, 4, 1, 3 } },
      { { min_p = 0.6 }, { 0, 4, 0, 3 } },
      { { min_p = 0.2, temperature = 0.5 }, { 4, 16, 0, 9 } },
      { { min_p = 0, logit_bias = { [99] = -math.huge, [257] = math.log(9) } }, { 2, 0, 9, 3 } },
    } do
      local opts, weights, counts = case[1], case[2], {}
      opts.max_tokens, opts.seed = draws, 1
      for _, id in ipairs(drawn(opts)) do
        counts[id] = (counts[id] or 0) + 1
      end
      for k, id in ipairs(IDS) do
        local p = weights[k] / lumat.matrix(weights):sum()
        suite.assert_near(draws * p, counts[id] or 0, 4 * math.sqrt(draws * p * (1 - p)))
      end
    end
  end)

  it("repeats with a seed, and leaves lumat's own sequence alone", function()
    local function with_seed(seed)
      return (drawn { temperature = 1, max_tokens = 12, seed = seed })
    end
    lumat.seed(5)
    local unseeded, seeded = with_seed(nil), with_seed(0)
    lumat.seed(5)
    assert.same(seeded, with_seed(0))
    assert.not_same(seeded, with_seed(2 ^ 32))
    assert.not_same(seeded, with_seed(-1))
    assert.same(unseeded, with_seed(nil))
  end)

  it("gives process the biased and penalized logits, and draws from its result", function()
    local seen = {}
    local ids, usage = drawn({
      max_tokens = 2,
      logprobs = true,
      logit_bias = { [99] = 1 },
      repetition_penalty = 2,
      process = function(logits, so_far)
        seen[#seen + 1] = { unpack(so_far) }
        local expected = { 0, (math.log(2) + 1) / 2, math.log(0.5) * 2, math.log(1.5) }
        if #seen == 1 then
          suite.assert_matrix({ expected }, logits:trans():take_rows(IDS):trans(), 1e-6)
        end
        local result = lumat.zeros(1, tiny.VOCABULARY, { device = device })
        return result:set(1, #seen, math.log(tiny.VOCABULARY - 1) * #seen)
      end,
    }, { 99, 257, 99 })
    assert.same({ { 1, 2 }, { 99, 257, 99, 1 } }, { ids, seen[2] })
    suite.assert_matrix(
      { { math.log(1 / 2), math.log(263 / 264) } },
      lumat.matrix(usage.logprobs),
      1e-5
    )
  end)

  it("ends its iterator with the reason and the usage", function()
    local pieces = model:generate("xyz", { max_tokens = 1 })
    assert.equal("b", pieces())
    assert.same({ nil, "length", { prompt_tokens = 3, tokens = 1 } }, { pieces() })
  end)

  it("refuses options from which nothing can be drawn", function()
    local none = { [98] = -math.huge, [99] = -math.huge, [257] = -math.huge, [264] = -math.huge }
    for cause, opts in pairs {
      ["seed must be a whole number"] = { seed = 0.5 },
      ["min_p must be"] = { min_p = 2 },
      ["logit_bias must be a table from ids"] = { logit_bias = { ["98"] = 1 } },
      ["from ids to numbers"] = { logit_bias = { [98] = 0 / 0 } },
      ["the id 265, but the model's ids end at 264"] = { logit_bias = { [265] = 1 } },
      ["logit_bias leaves no token to draw"] = { logit_bias = none },
      ["process must return a row of 264 logits"] = { process = type },
      ["process has made a logit inf"] = {
        process = function(logits)
          return -logits
        end,
      },
    } do
      suite.assert_fails(function()
        drawn(opts)
      end, "sampling_spec.lua:", cause)
    end
  end)
end)
