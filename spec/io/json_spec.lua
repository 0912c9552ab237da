local json = require "lumat.json"
local suite = require "spec.support.suite"

suite.on_cpu("lumat.json", function()
  it("decodes, with null absent from an object and false in a list", function()
    local text =
      [[{"a": [1, -2.5e-3, true, null], "b": null, "c": {"\u00e9\ud83d\ude00": "\u0000"} }]]
    assert.are.same(
      { a = { 1, -0.0025, true, false }, c = { ["é😀"] = "\0" } },
      json.decode(text)
    )
  end)

  it("encodes", function()
    local value = { b = { 1, 0.1, 1 / 3, false }, a = 'é"\n\xFF', c = {} }
    local text = '{"a":"é\\"\\n\u{FFFD}","b":[1,0.1,0.33333333333333331,false],"c":{}}'
    assert.equal(text, json.encode(value))
    suite.assert_fails(function()
      json.encode { 0 / 0 }
    end, "JSON cannot hold nan")
  end)

  it("names what is wrong with a text", function()
    for text, cause in pairs {
      [""] = "ends too early",
      ['{"a": [1'] = "ends too early",
      ['{"a": 1,\n}'] = "at line 2 (byte 10)",
      ['"caf\xE9!"'] = "not valid JSON in UTF-8",
      ["\xFF\xFE{\0}\0"] = "must be saved as UTF-8",
      ["{}\0{}"] = "zero bytes",
      ["1e999"] = "too large",
      [("["):rep(1e5) .. ("]"):rep(1e5)] = "nested more than 100 deep",
    } do
      suite.assert_fails(function()
        json.decode(text)
      end, cause)
    end
  end)
end)
