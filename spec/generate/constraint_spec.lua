local Constraint = require "lumat.generate.constraint"
local automaton = require "lumat.generate.constraint.automaton"
local generate = require "lumat.generate"
local json = require "lumat.json"
local json_grammar = require "lumat.generate.constraint.json_grammar"
local lumat = require "lumat"
local models = require "lumat.models"
local pretrained = require "spec.support.pretrained"
local python = require "spec.support.python"
local read_schema = require "lumat.generate.constraint.schema"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local function text_of(model, opts)
  local texts, reasons = model:generate_all({ "x" }, opts)
  return texts[1], reasons[1]
end

suite.on_each_device("constrained output", function(device)
  local new_folder, model = tiny.scratch(), nil
  setup(function()
    model = models.load(tiny.write(new_folder(), "llama"), { device = device })
  end)

  it("is one of the choices, also where one starts with another", function()
    local choices, found = { "a", "ab", " 東", "" }, {}
    for seed = 1, device == "cpu" and 60 or 2 do
      local text, reason = text_of(model, { choices = choices, temperature = 9, seed = seed })
      assert.equal("end", reason)
      found[text] = true
    end
    for _, choice in ipairs(choices) do
      assert(found[choice] or device ~= "cpu", choice)
      found[choice] = nil
    end
    assert.same({}, found)
  end)

  it("says so if max_tokens cuts it short", function()
    local opts = { json = { const = { 1 } }, max_tokens = 2, logit_bias = { [33] = -math.huge } }
    assert.same({ "[1", "length" }, { text_of(model, opts) })
    opts.max_tokens = 3
    assert.same({ "[1]", "end" }, { text_of(model, opts) })
  end)
end)

suite.on_cpu("constrained JSON", function()
  local new_folder, ask = tiny.scratch(), python.server("spec/generate/schemas.py")
  -- Tokens that reach over the borders of values. Ġ is a space, Ċ a newline, and Ã© is é.
  local TOKENS = { '":', '",', '"}', '"]', '{"', '","', '\\"', "\\u", "ud8", "},", "]}", 'a"' }
  table.move(
    { "01", "12", ".5", "e-", "null", "true", "Ġ{", ",Ċ", "Ã©", "Ã©Ã" },
    1,
    10,
    13,
    TOKENS
  )
  local model
  setup(function()
    local config = { vocab_size = tiny.END + #TOKENS + 3, num_hidden_layers = 1 }
    local folder = tiny.write(new_folder(), "llama", { config = config })
    local file = json.decode(suite.read_file(folder .. "/tokenizer.json"))
    for _, token in ipairs(file.added_tokens) do
      file.model.vocab[token.content] = token.id
    end
    for k, token in ipairs(TOKENS) do
      file.model.vocab[token] = tiny.END + k - 1
    end
    tiny.write_file(folder, "tokenizer.json", file)
    model = models.load(folder, { device = "cpu" })
  end)

  python.it("fits 500 random schemas, unless it ends by length", function()
    local biases = {} -- with which strings end, and have escapes
    for id = 1, model.tokenizer:size() do
      biases[id] = model.tokenizer:bytes(id):find('["\\%]}]') and 2 or nil
    end
    local scheduler, sequences, schemas = generate.Scheduler(model, { max_batch = 32 }), {}, {}
    for seed, schema in ipairs(ask { count = 600 }) do
      local opts = { json = schema, seed = seed, temperature = 1, max_tokens = 150 }
      opts.logit_bias = biases
      local is_taken, result = pcall(model.sequence, model, "generate", "x", opts)
      if not is_taken then
        assert(result:find("no value fits") or result:find("leads back") or result:find("beside"))
      elseif #sequences < 500 then
        sequences[#sequences + 1], schemas[result] = scheduler:add(result), schema
      end
    end
    while not scheduler:is_idle() do
      scheduler:step()
    end
    local cases = {}
    for _, sequence in ipairs(sequences) do
      assert(sequence.reason == "end" or sequence.reason == "length", sequence.error)
      cases[#cases + 1] = sequence.reason == "end" and { schemas[sequence], sequence:read() } or nil
    end
    assert.equal(500, #sequences)
    assert.is_true(#cases > 450)
    table.insert(cases, { '{"type": "integer"}', "1.5" })
    local complaints = ask { cases = cases }
    suite.assert_contains(table.remove(complaints), "1.5 is not of type")
    assert.same({}, complaints)
  end)

  it("is an object for json = true", function()
    local biases = { [35] = 3, [126] = 1 }
    for seed = 1, 5 do
      local text, reason =
        text_of(model, { json = true, temperature = 1, seed = seed, logit_bias = biases })
      assert.same({ "{", "end", "table" }, { text:sub(1, 1), reason, type(json.decode(text)) })
    end
  end)

  it("allows the usual texts that fit, and no others", function()
    local PAIR = '{"properties": {"b": {"type": "null"}, "a": {}}, "required": ["a"]}'
    local TREE = { type = "array", items = { ["$ref"] = "#" }, maxItems = 2 }
    local OPEN = '{"properties": {"a": {"const": 1}}, "additionalProperties": {"const": 2}}'
    for _, case in ipairs {
      { "{}", { "-0.5e+3", '[1, {"a": true}]', "[\n  null\n]" }, { "", "01", "1.", "+1", "[1,]" } },
      {
        "{}",
        { '"é\\n\\ud83d\\ude00"' },
        { '"a\nb"', '"\\x"', '"\\ud83d"', '"\xC3"', '"\xC0\x80"' },
      },
      { PAIR, { '{"b":null,"a":1}', '{"a": []}' }, { "{}", '{"b":null}', '{"a":1,"a":1}' } },
      { TREE, { "[]", "[[],[[[]]]]" }, { "[[],[],[]]", "[1]" } },
      { OPEN, { '{"a":1,"ab":2}', '{"":2}' }, { '{"a":2}', '{"\\u0061":2}', '{"b":2,"a":2}' } },
      {
        { type = "integer", minimum = -12, maximum = 105 },
        { "-12", "0", "105" },
        { "106", "-13" },
      },
      { { exclusiveMinimum = 0, maximum = 0.25 }, { "0.001", "0.25" }, { "0", "0.0", "0.251" } },
      { { minLength = 2, maxLength = 2 }, { '"東\\n"' }, { '"東"', '"abc"' } },
      { { format = "date" }, { '"2024-02-29"' }, { '"2023-02-29"', '"2024-04-31"' } },
      { { format = "date-time" }, { '"2024-01-31T23:59:00Z"' }, { '"2024-01-31T24:00:00Z"' } },
      { { oneOf = { { const = 1 }, { const = 12 } } }, { "1", "12" }, { "2", "123" } },
    } do
      local start = json_grammar(read_schema(case[1]))
      for place, is_allowed in pairs { [2] = true, [3] = false } do
        for _, text in ipairs(case[place]) do
          local state = automaton.follow(start, text)
          assert((state and state.is_final or false) == is_allowed, text)
        end
      end
    end
  end)

  pretrained.it_with("SmolLM2-135M-Instruct")("allows just the tokens that may follow", function()
    local tokenizer = require("lumat.tokenizer").load(pretrained.path("SmolLM2-135M-Instruct"))
    local SHORT_OR_LISTED = { anyOf = { { maxLength = 2 }, { const = "a listed text" } } }
    local schema =
      { properties = { name = { maxLength = 9 } }, additionalProperties = SHORT_OR_LISTED }
    local constraint = Constraint.of_schema("spec", tokenizer, {}, schema)
    local logits, texts = lumat.zeros(1, tokenizer:size(), { dtype = "float", device = "cpu" }), {}
    for id = 1, tokenizer:size() do
      texts[id] = not tokenizer:is_special(id) and tokenizer:bytes(id)
    end
    for _, id in
      ipairs(
        tokenizer:encode('{"name": "Zoë 鬱", "named": [1.5, "a\\"b"], "b": "a listed text"}')
      )
    do
      local masked = constraint:apply(logits)
      local values = masked:data()
      for other, text in ipairs(texts) do
        local may_follow = text and automaton.follow(constraint.state, text)
        if values[other - 1] ~= (may_follow and 0 or -math.huge) then
          error(("the token %q after %q"):format(text, texts[id]))
        end
      end
      assert.equal(0, masked:get(1, id))
      constraint:advance(id)
    end
  end)

  it("refuses what it would not enforce, at the call", function()
    local doubling, itself = { allOf = {} }, {}
    for k = 1, 30 do
      doubling.allOf[k] = { anyOf = { { minimum = k }, { maximum = -k } } }
    end
    local ranges = { anyOf = {} }
    for k = 1, 3000 do
      ranges.anyOf[k] = { type = "integer", minimum = k }
    end
    itself.items = itself
    for cause, opts in pairs {
      ['at "#/items", the keyword "pattern" is not'] = { json = { items = { pattern = "a" } } },
      ['the format "ipv6" is not enforced'] = { json = { format = "ipv6" } },
      ["uniqueItems = true is not"] = { json = { uniqueItems = true } },
      ["entries 1 and 2 may overlap"] = { json = { oneOf = { { minimum = 1 }, { maximum = 5 } } } },
      ['"text" is no type'] = { json = { type = "text" } },
      ["expected array, got string"] = { json = { required = "a" } },
      ["no value fits"] = { json = { type = "integer", minimum = 0.2, maximum = 0.8 } },
      ['a $ref must start with "#/"'] = { json = { ["$ref"] = "other.json" } },
      ['the schema has no "#/$defs/a"'] = { json = { ["$ref"] = "#/$defs/a" } },
      ["leads back to the same value"] = { json = { ["$ref"] = "#" } },
      ["too many combinations"] = { json = doubling },
      ["too many bounds"] = { json = ranges },
      ["json: the schema"] = { json = itself },
      ["json: "] = { json = '{"type": ' },
      ["may have 1 MB"] = { json = (" "):rep(2 ^ 20) .. "{}" },
      ["choices is empty"] = { choices = {} },
      ["choice 2 is not UTF-8"] = { choices = { "a", "\xFF" } },
      ["json or choices, not both"] = { json = true, choices = { "a" } },
    } do
      suite.assert_fails(function()
        model:generate("x", opts)
      end, "constraint_spec.lua:", cause)
    end
    suite.assert_fails(function()
      text_of(model, { choices = { "z" }, logit_bias = { [123] = -math.huge } })
    end, "the other options leave no token")
  end)
end)
