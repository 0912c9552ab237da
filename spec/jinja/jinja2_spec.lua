local Folder = require "spec.support.folder"
local conversations = require "spec.jinja.conversations"
local json = require "lumat.json"
local python = require "spec.support.python"
local random_template = require "spec.jinja.random_template"
local render = require "spec.jinja.render"
local suite = require "spec.support.suite"

local RANDOM_TEMPLATES = tonumber(os.getenv("LUMAT_RANDOM_TEMPLATES")) or 400

-- Corners that random templates seldom reach.
local CORNERS = {
  "{% set x = 1 %}{% for i in 'ab' %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}",
  "{% macro f() %}{{ x }}{% set x = 3 %}{% endmacro %}{% set x = 2 %}{{ f() }}{{ x }}",
  "{% macro f(n, m=n * 2) %}{{ m }}{{ f(n - 1) if n }}{% endmacro %}{{ f(3) }}",
  "{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{{ b }}{{ a }}{% else: %}-{% endfor %}",
  "{% set odd = [1, 2, 3] | select('odd') %}{{ odd | list }}{{ odd | list }}",
  "{{ {1: 'a', true: 'b', 1.0: 'c', none: 0.1} | tojson }}{{ {'a': {'b': 1}}}}",
  "{{ -2 ** 2 }} {{ 2 ** 3 ** 2 }} {{ 2 * 3 ~ 4 }} {{ -1 | abs }} {{ not 1 == 2 }} {{ 7 // -2 }}",
  "{{ [1e16, 1e15, 0.0001, 0.00001, -0.0, 1 / 3, 5e-324, 1e22, 123456789.125] }}",
  "{{ {'pop': 1}.pop }}|{{ {'pop': 1}['pop'] }}|{{ [].append is defined }}|{{ ''.__class__ }}",
  "{{ 'a\\\nb\\q\\U0001F600\\7' }} {{ 1, }} {{ '<' + '<' | safe + '<' }}\n\n",
  "{{ strftime_now('%%|%-m|%b|%B') == strftime_now('%%|%-m|%b|%B') }}{{ strftime_now('%%') }}",
  "{{ nothing.member }}",
  "{{ 'a' + 1 }}",
  "{{ none | length }}",
  "{{ [1] | select | length }}",
  "{% for x in none %}{% endfor %}",
  "{% set a, b = [1] %}",
  "{% set x = {} %}{% set x.y = 1 %}",
  "{{ nothing | tojson }}",
  "{{ 1 < 'a' }}",
}

local function styled_cases(name)
  local cases = {}
  for _, messages in ipairs(conversations.all) do
    for _, tools in ipairs { "null", conversations.TOOLS } do
      for _, prompt in ipairs { "true", 'false, "enable_thinking": false' } do
        local format = '{"messages": %s, "tools": %s, "add_generation_prompt": %s, '
          .. '"bos_token": "<s>", "eos_token": "</s>"}'
        local variables = format:format(json.encode(messages), tools, prompt)
        cases[#cases + 1] = { source = conversations.templates[name], variables = variables }
      end
    end
  end
  return cases
end

-- Each group of cases, and how many of them jinja2 must render. The others must fail here too.
local groups = { corners = { least = 11 }, random = { least = 0.98 * RANDOM_TEMPLATES } }
for name in pairs(conversations.templates) do
  groups[name] = styled_cases(name)
  groups[name].least = 16
end
for k, source in ipairs(CORNERS) do
  groups.corners[k] = { source = source, variables = "{}" }
end
for seed = 1, RANDOM_TEMPLATES do
  local source, variables = random_template(seed)
  groups.random[seed] = { source = source, variables = variables }
end

suite.on_cpu("Jinja", function()
  local folder = Folder.new()

  python.it("gives jinja2's text for five styles of template, corners and random ones", function()
    local cases = {}
    for _, group in pairs(groups) do
      for _, case in ipairs(group) do
        cases[#cases + 1] = case
      end
    end
    local results = folder:path("results.json")
    python.run("spec/jinja/jinja2_side.py", folder:write("cases.json", json.encode(cases)), results)
    for k, result in ipairs(json.read(results)) do
      cases[k].expected = result
    end

    for name, group in pairs(groups) do
      local rendered = 0
      for k, case in ipairs(group) do
        local succeeded, result = pcall(render, case.source, case.variables)
        local title = ("%s %d: %s\n%s"):format(name, k, case.source, case.expected.error or "")
        if case.expected.text then
          assert.equal(case.expected.text, succeeded and result.bytes or { result }, title)
          assert.equal(#result.bytes, #result.origins, title)
          rendered = rendered + 1
        else
          assert(not succeeded and not result:find("%.lua:%d"), title)
        end
      end
      assert(rendered >= group.least, ("jinja2 renders only %d of %s"):format(rendered, name))
    end
  end)
end)
