-- lumat embed, classify and tag give what the library does, which spec/models checks.
local Program = require "spec.cli.program"
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local TEXTS, INPUT = { "a cat", "é ab", " x " }, "a cat\né ab\n x \n"

suite.on_cpu("the commands that answer lines:", function()
  local program = Program.new()

  local function model_with(config, edit)
    local root = tiny.write(program:folder("model"), "bert", { config = config, edit = edit })
    return models.load(root, { device = "cpu" })
  end

  local function answers(command, input)
    return Program.json_lines(program:output(command, input))
  end

  it("embed gives each line's vector, however the file was saved", function()
    local vectors = model_with():embed(TEXTS)
    local output = program:output("lumat embed model", INPUT)
    suite.assert_matrix(Program.json_lines(output), vectors, 1e-6)
    program:write("saved", "\u{FEFF}a cat\r\né ab\r\n x \r\n")
    assert.equal(output, program:output("lumat embed model saved"))
    suite.assert_matrix(answers("lumat embed model -", INPUT:sub(1, -2)), vectors, 1e-6)
    suite.assert_matrix(answers("lumat embed model --prompt 'a '", "cat"), vectors:row(1), 1e-6)
    assert.equal("", program:output("lumat embed model"))
  end)

  it("embed names a bad line, after the answers to those before it", function()
    model_with()
    for line, problem in pairs {
      [("x"):rep(301) .. "\nz"] = "it has 301 tokens, but the model's context is 300; --truncate",
      ["caf\xE9\nz"] = "it is not text in UTF-8",
      ["c\0a\0t\0"] = "it is not text in UTF-8",
      ["one\rtwo\r"] = "lines must end in LF or CR LF",
    } do
      local output =
        program:assert_fails("lumat embed model", "lumat: line 4: " .. problem, INPUT .. line)
      assert.equal(3, #Program.json_lines(output))
    end
    assert.equal(1, #answers("lumat embed model --truncate", ("x"):rep(301)))
    program:assert_fails("lumat embed model /dev/zero", "line 1: it is longer than 64 MB")
    program:assert_fails("lumat embed model absent", "absent: No such file")
    program:assert_fails("lumat embed model model", "model: Is a directory")
    program:assert_fails(
      "lumat tag model",
      'model is a model of the kind "encoder", which cannot tag'
    )
  end)

  it("embed prints no NaN, which JSON lacks", function()
    model_with({}, function(tensors)
      for _, tensor in pairs(tensors) do
        tensor:fill(0 / 0)
      end
    end)
    assert.equal("", program:assert_fails("lumat embed model", "weights all finite?", INPUT))
  end)

  it("embed answers a line before the next, in memory that does not grow", function()
    model_with()
    local peaks = program:output [[
      coproc exec lumat embed model
      exec 3>&${COPROC[1]} 4<&${COPROC[0]}
      echo first >&3 && read -r <&4
      for lines in 20000 60000; do
        seq $lines >&3 & head -n $lines <&4 >/dev/null
        grep VmHWM /proc/$COPROC_PID/status
      done]]
    local earlier, later = peaks:match("(%d+) kB.-(%d+) kB")
    assert(later - earlier < 3000, peaks) -- the output alone is 6,000 kB
  end)

  local function with_labels(architecture, labels, problem_type)
    local id2label = {}
    for k, label in ipairs(labels) do
      id2label[tostring(k - 1)] = label
    end
    return model_with {
      architectures = { architecture },
      id2label = id2label,
      problem_type = problem_type,
    }
  end

  it("classify gives the label, its probability and the logits", function()
    local labels = { Program.HOSTILE .. 1, Program.HOSTILE .. 2, Program.HOSTILE .. 3 }
    local logits = with_labels("BertForSequenceClassification", labels):classify(TEXTS)
    local output = program:output("lumat classify model", INPUT)
    Program.assert_harmless(output)
    assert.equal(3, #Program.json_lines(output))
    for k, answer in ipairs(Program.json_lines(output)) do
      local row = logits:row(k)
      suite.assert_matrix({ answer.logits }, row, 1e-6)
      assert.equal(labels[row:rowargmax():item()], answer.label)
      suite.assert_near(math.exp(row:max()) / lumat.exp(row):sum(), answer.score, 1e-6)
    end
  end)

  it("classify scores pairs, and labels that do not exclude each other", function()
    local model =
      with_labels("BertForSequenceClassification", { "a", "b", "c" }, "multi_label_classification")
    local logit = model:classify({ { "a cat", "ab" } }):max()
    local answer = answers("lumat classify model --pairs", "a cat\tab")[1]
    suite.assert_near(1 / (1 + math.exp(-logit)), answer.score, 1e-6)
    program:assert_fails("lumat classify model --pairs", "line 2: --pairs needs", "a\tb\na\tb\tc")
  end)

  it("embed and classify take the paths of pictures for an image model", function()
    local config = { hidden_size = 8, intermediate_size = 8, num_attention_heads = 2 }
    config.num_hidden_layers, config.image_size, config.patch_size = 1, 8, 4
    config.architectures = { "ViTForImageClassification" }
    local files = { ["preprocessor_config.json"] = { size = 8 } }
    local root = tiny.write(program:folder("model"), "vit", { config = config, files = files })
    local model, path = models.load(root, { device = "cpu" }), program:path("a b.png")
    program:output("ffmpeg -loglevel error -f lavfi -i testsrc=size=9x7 -frames:v 1 'a b.png'")
    suite.assert_matrix(answers("lumat embed model", "a b.png"), model:embed(path), 1e-6)
    local logits = answers("lumat classify model", "a b.png")[1].logits
    suite.assert_matrix({ logits }, model:classify(path), 1e-6)
    program:assert_fails("lumat embed model", "line 2: no.png: No such file", "a b.png\nno.png")
  end)

  it("tag gives each entity with its text", function()
    local model = with_labels("BertForTokenClassification", { "B-\27X", "B-\27Y", "B-\27Z" })
    local text = "ada " .. Program.HOSTILE .. ' "é"'
    local output = program:output("lumat tag model", text .. "\n\n")
    Program.assert_harmless(output)
    local expected, found = model:tag(text), Program.json_lines(output)
    assert(#expected >= 3)
    for k, entity in ipairs(expected) do
      suite.assert_near(entity.score, found[1][k].score, 1e-6)
      entity.text, entity.score = text:sub(entity.first, entity.last), found[1][k].score
    end
    assert.same({ expected, {} }, found)
  end)
end)
