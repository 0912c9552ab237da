local render = require "spec.jinja.render"
local suite = require "spec.support.suite"
local text = require "lumat.jinja.text"

-- The result, with a dot for each byte that is not the template's own.
local function own_bytes(source, variables)
  local result = render(source, variables)
  return (
    result.bytes:gsub("().", function(place)
      return result.origins:sub(place, place) ~= text.OWN and "." or nil
    end)
  )
end

local function assert_each_fails(causes)
  for source, cause in pairs(causes) do
    suite.assert_fails(function()
      render(source)
    end, cause)
  end
end

-- A template that replaces s.x by the step 60 times.
local function repeated(start, step, finish)
  local format = "{%% set s = namespace(x=%s) %%}"
    .. "{%% for _ in range(60) %%}{%% set s.x = %s %%}{%% endfor %%}%s"
  return format:format(start, step, finish or "")
end

suite.on_cpu("Jinja", function()
  it("knows which bytes the template wrote, whatever it does with them", function()
    local variables = { m = "a b", n = 7, d = { key = "v" } }
    for expression, expected in pairs {
      ["'<' + m ~ '>'"] = "<...>",
      ["('<' + m + '>')[::-1]"] = ">...<",
      ["('é' + m + '>')[:2] * 2"] = "é.é.",
      ["('< ' + m).split() | reverse | join('+')"] = ".+.+<",
      ["(' <' + m + ' ') | trim | upper"] = "<...",
      ["('x' + m + 'x').title()"] = "X...x",
      ["m.replace(' ', '<>')"] = ".<>.",
      ["'<x>' | replace('x', m)"] = "<...>",
      ["m.replace('a', 'a')"] = "a..",
      ["m.join(['<', '>'])"] = "<...>",
      ["'<{}{{>'.format(m)"] = "<...{>",
      ["['<\n', m] | tojson"] = "..<\\n.........",
      ["['<', m]"] = "..<.........",
      ["'<' | safe + '>' + m"] = "<&gt;...",
      ["('<\n' + m) | indent(1)"] = "<.....",
      ["d | first ~ d.key ~ {'key': 1} | first"] = "....key",
      ["'<' ~ n ~ m | length ~ '>'"] = "<..>",
    } do
      assert.equal(expected, own_bytes("{{ " .. expression .. " }}", variables), expression)
    end
    local blocks = "{% macro f(x) %}<{{ x }}>{% endmacro %}"
      .. "{% set y | upper %}{% for c in m %}x{{ f(c) }}{% endfor %}{% endset %}{{ y }}"
    assert.equal("X<.>X<.>X<.>", own_bytes(blocks, variables))
  end)

  it("gives the keys of Lua tables one order, and tells an empty dict by its place", function()
    local properties = { town = { enum = { "a" }, description = "d", type = "string" }, any = {} }
    local tool = {
      ["function"] = {
        parameters = { required = {}, properties = properties, type = "object" },
        strict = false,
        description = "\xFF",
        name = "f",
      },
      type = "function",
    }
    assert.equal(
      '{"type": "function", "function": {"name": "f", "description": "\u{FFFD}", "parameters": '
        .. '{"type": "object", "properties": {"any": {}, "town": {"type": "string", '
        .. '"description": "d", "enum": ["a"]}}, "required": []}, "strict": false}}',
      render("{{ tool | tojson }}", { tool = tool }).bytes
    )
  end)

  it("refuses data that is not plain, by its place", function()
    local loop = {}
    loop[1] = loop
    for cause, variables in pairs {
      ["variables.a[2].b must be a string, number"] = { a = { 1, { b = print } } },
      ["variables.a must be a list without gaps"] = { a = { 1, nil, 3 } },
      ["or a table whose keys are strings"] = { a = { 1, b = 2 } },
      ["contains itself"] = { a = loop },
      ["variables: not valid JSON in UTF-8, at line 2"] = '{"a":\n[1,]}',
    } do
      suite.assert_fails(function()
        render("", variables)
      end, cause)
    end
  end)

  it("names the date in English", function()
    local before = os.date("%d %b %Y, %A %B %-m %p")
    local date = render("{{ strftime_now('%d %b %Y, %A %B %-m %p') }}").bytes
    assert(date == before or date == os.date("%d %b %Y, %A %B %-m %p"), date)
  end)

  it("names what it lacks, and the line", function()
    assert_each_fails {
      ["\n{% include 'file' %}"] = "line 2: the tag include is not implemented",
      ["{% if true %}\n\n{{ 1 | round }}{% endif %}"] = "line 3: the filter round is not",
      ["{{ [1] | map('round') | list }}"] = "the filter round is not implemented",
      ["{{ 'a' is lower }}"] = "the test lower is not implemented",
      ["{{ 'a'.zfill(3) }}"] = 'the str has no member "zfill", or it is not implemented',
      ["{{ 'a'.find('a', 1) }}"] = "a call with 2 arguments for (sub) is not implemented",
      ["{{ '%d' % 1 }}"] = "formatting a string with % is not implemented",
      ["{{ '{:3}'.format(1) }}"] = 'the format "{:3}" is not implemented',
      ["{{ 2 ** 60 }}"] = "whole numbers from 2^53 on is not implemented",
      ["{{ joiner() }}"] = "the function joiner is not implemented",
      ["{{ strftime_now('%c') }}"] = "%c in strftime_now is not implemented",
      ["{{ range(3) }}"] = "printing a range is not implemented",
      ["{% for x in 'a' %}{{ loop.depth }}{% endfor %}"] = "loop.depth is not implemented",
    }
  end)

  it("says what is wrong with a template", function()
    assert_each_fails {
      ["{{ 1 + }}"] = 'line 1: expected a value at "}}"',
      ["\r\n{{ (1 }}"] = 'line 2: expected ")"',
      ["{{ 'open }}"] = "at the end",
      ["caf\xE9"] = "must be saved as UTF-8",
      ["{# open"] = 'expected "#}"',
      ["{% for x in y %}\n{% endif %}"] = "line 2: endif does not belong to the for",
      ["\n{% if x %}\n"] = "line 2: this if has no endif",
      ["{% break %}"] = "break is outside a loop",
      ["{{ user.name }}"] = "user is undefined",
      ["{{ raise_exception('No ' ~ 1) }}"] = "line 1: No 1",
    }
  end)

  it("shows a template nothing of Lua, and keeps nothing from one rendering to the next", function()
    local probes = "{{ os }}{{ _G }}{{ require }}{{ ''.rep }}{{ ''.bytes }}{{ ''['origins'] }}"
      .. "{{ [].kind }}{{ {}.by_key }}{{ range.call }}{{ namespace().by_key }}{{ x }}"
    assert.equal("", render("{% set x, range = 1, 2 %}").bytes)
    assert.equal("", render(probes).bytes)
    assert_each_fails { ["{{ [].append(1) }}"] = "a template may not change a list" }
  end)

  it("bounds texts, lists and nesting", function()
    assert_each_fails {
      ["{{ 'ab' * 10 ** 12 }}"] = "a text may have 8 MB",
      [repeated("'ab'", "s.x ~ s.x")] = "a text may have 8 MB",
      [repeated("'aa'", "s.x.replace('a', s.x)")] = "a text may have 8 MB",
      ["{{ [1] | tojson(indent=10 ** 12) }}"] = "a text may have 8 MB",
      ["{% for _ in range(999) %}{{ 'a' * 99999 }}{% endfor %}"] = "writes more than 8 MB",
      ["{{ range(10 ** 12) }}"] = "a list may have 1000000 items",
      [repeated("[1]", "s.x + s.x")] = "a list may have 1000000 items",
      [repeated("1", "[[s.x]]")] = "nested more than 64 deep",
      ["{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"] = "nested more than 1000 deep",
      ["{{ 1" .. ("|abs"):rep(2000) .. " }}"] = "nested more than 1000 deep",
      ["{{ " .. ("("):rep(2000) .. " }}"] = "too long or nested too deeply",
      [("{% if x %}"):rep(99)] = "blocks are nested more than 64 deep",
      [(" "):rep(2 ^ 18 + 1)] = "a template may have 256 KB",
    }
  end)

  it("bounds steps and memory #large", function()
    assert_each_fails {
      [repeated("1", "[s.x, s.x]", "{{ s.x == s.x }}")] = "more than 20000000 steps",
      [repeated("[]", "s.x + ['a' * 8000000 ~ s.x | length]")] = "holds more than 128 MB",
    }
  end)

  it("needs LPeg only for a template, and then names its package", function()
    local output = suite.output_of [[
      package.preload.lpeg = function() error("absent") end
      print(select(2, pcall(require("lumat.jinja").parse, "")))
    ]]
    suite.assert_contains(output, "apt-get install lua-lpeg")
  end)
end)
