-- Seeded random templates. In a form, $name stands for a random one of the forms of that name.
local dice = require "spec.support.mistakes.dice"

local VARIABLES = [[{
  "word": " Straße\u00a0ΟΔΟΣ, ǆ ﬁİ a-b\n", "quote": "it's \"<é>\" \\ \u0001\u200b😀\r\n\nx",
  "count": 3, "half": 0.5, "nothing": null, "numbers": [3, -1, 2, 3],
  "table": {"z": 1, "items": [true, null], "B": {"é": 1e21, "": []}, "a": "x"},
  "people": [{"name": "bo", "age": 7}, {"name": "Al", "age": 7},
             {"name": "al", "age": 2, "pet": "cat"}]
}]]

-- The forms before the blank line contain no larger ones, and so end the recursion.
local FORMS = {
  int = [[
    0 ; 1 ; 2 ; -1 ; -3 ; 1_0 ; count ; n ; state.total ; numbers.0

    $int + $int ; $int - $int ; $int * $int ; ($int) // 2 ; ($int) % -3 ; -($int) ; 2 ** count
    ($text)|length ; ($list) | count ; ($ints)|sum ; (($number) % 9)|int ; ($int)|abs
    ($text).find($part) ; ($text).count($part) ; people|sum(attribute='age', start=$int)
    ($int if $bool else $int) ; ($ints + [0])|max ; ($bool) + 1 ; ($part)|int(7) ; ' 4.7'|int
  ]],
  number = [[
    half ; 2.50 ; 1e-5 ; 1.5E16 ; 0.1 ; count

    $int ; $number + $number ; $number * $number ; $number / 3 ; ($number) // 0.3 ; ($number) % 0.3
    ' 2.5 '|float ; ($text)|float ; half ** -2 ; -($number)|abs
  ]],
  part = [['a' ; "é" ; ' ' ; '\n' ; 'ab' ; "'" ; ', ']],
  text = [[
    word ; quote ; s ; '' ; "a b" 'ab' ; '\x41\u00e9\101\t\d\\' ; '}} %}' ; table.a ; people[0].name

    $part ; $text + $text ; ($any) ~ ($any) ; ($text) * 2 ; ($text)[$slice] ; ($text + 'xy')[-2]
    ($text).strip() ; ($text).lstrip($text) ; ($text).rstrip($part) ; ($any)|trim ; ($any)|string
    ($text).replace($part, $text) ; ($any)|replace($part, $int, 1) ; ($text)|reverse
    ($text).upper() ; ($any)|lower ; ($text).title() ; ($text)|title ; ($text)|capitalize
    ($list)|join($part) ; ($part).join($texts) ; people|join(attribute='name') ; greet($any)
    ($data)|tojson ; ($data)|tojson(indent=$int) ; ($data)|tojson(true, sort_keys=true)
    ($data)|tojson(separators=(',', ':')) ; ($text)|indent ; ($text)|indent(2, $bool, blank=$bool)
    '{}-{{{}}} {k}'.format($any, $any, k=$any) ; ($text or $text) ; missing|default($text)
    (($text)|safe + $text) ~ '' ; greet(mark=$any) ; greet(*[1], **{'mark': $any})
  ]],
  slice = [[: ; 1: ; :-1 ; ::-1 ; $int:$int ; $int::2 ; :$int:-2 ; $int:$int:-1 ; none:9]],
  ints = [[
    numbers ; [] ; [1, 2,]

    [$int, $int] ; $ints + $ints ; ($ints)[$slice] ; ($ints) * 2 ; range($int)|list
    range($int, $int, -2)|list ; ($ints)|sort(reverse=$bool) ; ($ints)|unique|list
    ($ints)|select('odd')|list ; ($ints)|reject('>', $int)|list ; ($ints)|select|list
  ]],
  texts = [[
    ['b', 'A', 'a'] ; table|list

    ($text).split() ; ($text).split($part) ; ($text).split(none, 1) ; ($text).splitlines()
    ($text).split($part, maxsplit=$int) ; ($text)|list ; ($texts)|sort ; ($texts)|unique|list
    ($texts)|sort(case_sensitive=true) ; ($texts)|map('upper')|list ; table.keys()|list
    ($texts)|map('replace', 'a', $text)|list ; people|map(attribute='pet', default='-')|list
  ]],
  list = [[
    people ; () ; (1,)

    $ints ; $texts ; [$any, $any] ; ($any, $any) ; ($list)|reverse|list ; ($dict)|items|list
    ($dict).items()|list ; ($dict).values()|list ; table|dictsort ; table|dictsort(true, reverse=1)
    people|selectattr('age', 'eq', 7)|list ; people|rejectattr('pet')|list
    people|sort(attribute='name', reverse=$bool) ; people|selectattr('pet', 'defined')|list
  ]],
  dict = [[
    table ; {} ; people[2]

    {'k': $data, $part: {'j': $data}} ; dict(table, a=$data) ; dict([('p', 1)], q=$data)
  ]],
  data = [[
    none ; nothing ; True

    $number ; $text ; $dict ; $ints ; $texts ; [$data, ($data, $bool)]
  ]],
  bool = [[
    true ; False

    $number $order $number ; $text $order $text ; $ints $order $ints ; $int < $int <= $int
    ($any) == ($any) ; ($any) != ($any) ; ($any) in $list ; $part not in $text ; $part in $dict
    not $any ; (($any) is $test) ; (($any) is not $test) ; ($int) is divisibleby 2
    (($int) is even)
    ($bool) and ($bool) ; ($bool or $bool and not $bool) ; ($any) is sameas false
    ($text).startswith($part) ; ($text).endswith(($part, $text)) ; ($int) is in numbers
  ]],
  order = [[< ; <= ; > ; >= ; == ; !=]],
  test = [[
    defined ; undefined ; none ; string ; number ; integer ; float ; boolean ; true ; false
    mapping ; iterable ; sequence ; callable
  ]],
  any = [[
    missing ; nothing ; table.absent ; numbers[9] ; nothing.x ; table['items'] ; v

    $data ; $text ; $list ; $bool ; ($any and $any) ; ($any or $any) ; ($any if $any)
    ($list)|first ; ($list)|last ; ($texts)|min ; ($dict).get($part) ; table.get('z', $any)
    ($any)|d($any, true) ; ($list)[$int] ; (1 if ($ints)|select else 2) ; (table.items is mapping)
  ]],
  of_loop = [[index ; index0 ; revindex ; revindex0 ; first ; last ; length ; previtem ; nextitem]],
  body = [[
    $gap ; {{$sign n $minus}}$gap ; {{ s }}{{ v }} ; $gap{#$sign a {{ note $sign#}$gap

    $body$body ; $body$body$body ; $gap{{$sign $any $minus}}$gap ; {{ $text }} ; {{ $number }}
    <if $any>$body<endif> ; <if $bool>$body<elif $any>$body<else>$body<endif>
    <for v in $list>$turn$turn<endfor> ; <for v in $text if $bool>$turn<else>$body<endfor>
    <for s, v in ($dict).items()>$turn<endfor> ; <for n in $ints if n != state.total>$turn<endfor>
    <set n = $int> ; <set s, v = $text, $any> ; <set state.total = $int> ; <set s>$body<endset>
    <set s | trim | upper>$body<endset> ; <filter replace('x', s)>$body<endfilter>
    <generation>$body<endgeneration>
  ]],
  turn = [[
    {{ loop.$of_loop }} ; <set state.total = loop.index>

    $body ; $body{{ loop.$of_loop }} ; <if $bool><break><endif> ; <if $bool><continue><endif>
  ]],
}

local START = "{% set n, s, v = 1, 'S', 0 %}{% set state = namespace(total=0) %}"
  .. "{% macro greet(name, mark=n) %}{{ name }}!{{ mark }}{% endmacro %}"

local function split(lines)
  local forms = {}
  for form in (lines:gsub(" ; ", "\n")):gmatch(" *([^\n]*[^\n ])") do
    forms[#forms + 1] = form
  end
  return forms
end

local small = {
  sign = { "", "", "-", "+" },
  minus = { "", "", "-" },
  gap = { "", "\n", "  ", "\n \t", " \n\n", "x ", "\r\n ", "é\n", "\u{A0}", "} { ", "\n\u{2003}" },
}
local all = setmetatable({}, { __index = small })
for name, lines in pairs(FORMS) do
  if name == "body" or name == "turn" then
    lines = lines:gsub("<(%l.-)>", "$gap{%%$sign %1 $sign%%}$gap")
  end
  small[name], all[name] =
    split(lines:match("^(.-)\n\n") or lines), split(lines:match("\n\n(.*)") or lines)
end

local function expand(name, depth)
  local forms = (depth <= 0 or dice.chance(0.15)) and small[name] or all[name]
  return (
    dice.among(forms):gsub("%$([%l_]+)", function(inner)
      return expand(inner, depth - 1)
    end)
  )
end

-- The template of a seed, and its variables as JSON.
return function(seed)
  math.randomseed(seed)
  return expand("gap", 0) .. START .. expand("body", 5) .. expand("body", 4), VARIABLES
end
