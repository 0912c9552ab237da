-- Public files that other programs wrote, in the folder that LUMAT_SAMPLES names. They come from
-- GitHub: npy/ from kaldi-asr/kaldi, sbinet/npyio and huggingface/candle, safetensors/ from candle,
-- csv/ from statsmodels, and kaldi/ from KarelVesely84/kaldi-io-for-python.
local lumat = require "lumat"
local suite = require "spec.support.suite"

local SAMPLES = os.getenv("LUMAT_SAMPLES") or ""

local function load(name)
  return lumat.load(SAMPLES .. "/" .. name, { device = "cpu" })
end

local function assert_summary(matrix, shape, sum, allowed)
  assert.same(shape, { matrix:shape() })
  suite.assert_near(sum, matrix:to({ dtype = "double" }):sum(), allowed)
end

suite.on_cpu("files from other programs", function()
  if SAMPLES == "" then
    pending("need LUMAT_SAMPLES")
    return
  end

  local two_by_four = { { 0, 1, 2, 3 }, { 4, 5, 6, 7 } }
  for name, expected in pairs {
    float_matrix = { "float", two_by_four },
    double_matrix_big_endian = { "double", two_by_four },
    float_vector = { "float", { { 0, 1, 2, 3, 4, 5, 6, 7 } } },
    data_float32_2x3_forder = { "float", { { 0, 2, 4 }, { 1, 3, 5 } } },
    data_float64_2x3x4_corder = {
      "double",
      {
        { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 },
        { 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23 },
      },
    },
    nans_inf = { "double", { { 0 / 0, -math.huge, 0, math.huge } } },
    test = { "int", { { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 } } },
  } do
    it(name .. ".npy", function()
      local matrix = load("npy/" .. name .. ".npy")
      assert.equal(expected[1], matrix:dtype())
      suite.assert_matrix(expected[2], matrix)
    end)
  end

  it("mel_filters.safetensors and jfk-codes.safetensors", function()
    assert_summary(load("safetensors/mel_filters.safetensors").mel_80, { 80, 201 }, 1.999024, 1e-6)
    assert_summary(load("safetensors/jfk-codes.safetensors").codes, { 1, 2 * 828 }, 960640, 0)
  end)

  it("macrodata.csv", function()
    local matrix, names = load("csv/macrodata.csv")
    assert.same({ 14, "year", "realint" }, { matrix:ncol(), names[1], names[14] })
    assert_summary(matrix:col(14), { 203, 1 }, 271.31, 1e-9)
  end)

  it("co2.csv", function()
    local matrix = load("csv/co2.csv")
    local is_number = lumat.eq(matrix, matrix)
    assert_summary(is_number, { 2284, 2 }, 2 * 2284 - 59, 0)
    assert_summary(lumat.where(is_number, matrix, 0):col(2), { 2284, 1 }, 756816.5, 1e-6)
  end)

  for name, expected in pairs {
    feats = { { 285, 13 }, 12351.48, 0.005 },
    conf = { { 1, 58 }, 54.65523, 1e-5 },
    ali = { { 1, 449 }, 2162067, 0 },
  } do
    it(name .. ".ark", function()
      local entries, names = load("kaldi/" .. name .. ".ark")
      assert.equal(10, #names)
      assert_summary(entries[names[1]], unpack(expected))
    end)
  end

  for name, count in pairs { feats_compressed = 10, feats_ascii = 2 } do
    it(name .. ".ark", function()
      local plain, plain_names = load("kaldi/feats.ark")
      local entries, names = load("kaldi/" .. name .. ".ark")
      assert.same({ unpack(plain_names, 1, count) }, names)
      for utterance, frames in pairs(entries) do
        assert.same({ plain[utterance]:shape() }, { frames:shape() })
        suite.assert_near(0, (frames - plain[utterance]):abs():max(), 1e-4)
      end
    end)
  end
end)
