--- Jinja's syntax, as an LPeg pattern that reads one tag or the text between two. Once a bracket or
--- an operator has been read, a mismatch is an error, so the time is linear.
local limits = require "lumat.jinja.limits"
local literals = require "lumat.jinja.literals"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local is_loaded, lpeg = pcall(require, "lpeg")
if not is_loaded then
  error("chat templates need LPeg (on Debian 12: apt-get install lua-lpeg): " .. lpeg, 0)
end

local C, Cc, Cg, Cmt, Ct = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cmt, lpeg.Ct
local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V

--- An expression or a tag. Its `type` says which other fields it has.
---@alias lumat.JinjaNode table

local space = (S " \t\n\v\f" + "\u{A0}") ^ 0
local letter, digit = R("az", "AZ") + "_", R "09"
local name = C(letter * (letter + digit) ^ 0) * space
local tag_end = S "+-" ^ -1 * (P "%}" + "}}")

local function symbol(pattern)
  return P(pattern) * space
end

local function word(spelling)
  return spelling * -(letter + digit) * space
end

local function expected(what)
  return P(function(source, place)
    local rest = source:sub(place, place + 30):match("^[^\n]*")
    limits.fail("expected %s at %s", what, place > #source and "the end" or ("%q"):format(rest))
  end)
end

local function required(spelling)
  return symbol(spelling) + expected(("%q"):format(spelling))
end

local function field(key, pattern)
  return Cg(pattern, key)
end

local function node(type, contents)
  return Ct(field("type", Cc(type)) * contents)
end

local function constant(pattern)
  return node("constant", field("value", pattern))
end

--- Items with commas between them, and perhaps after them.
local function several(item)
  return (item * (symbol "," * item) ^ 0 * symbol "," ^ -1) ^ -1
end

--- One item, or a tuple if there is a comma.
local function tuple_of(item)
  local comma = field("has_comma", symbol "," * Cc(true))
  return node("tuple", item * (comma * item) ^ 0 * comma ^ -1)
    / function(tuple)
      return tuple.has_comma and tuple or tuple[1]
    end
end

local function needed(rule)
  return V(rule) + expected "a value"
end

--- Operands with operators of one precedence between them.
local function chain(type, operand, operator)
  return node(type, V(operand) * (-tag_end * operator * space * needed(operand)) ^ 0)
    / function(parts)
      return #parts > 1 and parts or parts[1]
    end
end

--- Makes each suffix a node whose subject is all that precedes it.
local function with_suffixes(subject, suffix)
  return Ct(subject * suffix ^ 0)
    / function(parts)
      for k = 2, #parts do
        parts[k].subject = parts[k - 1]
      end
      return parts[#parts]
    end
end

local function quoted(quote)
  return quote * C((P "\\" * 1 + (1 - P(quote))) ^ 0) * required(quote)
end

local digits = digit ^ 1 * ("_" * digit ^ 1) ^ 0
local exponent = S "eE" * S "+-" ^ -1 * digits
local literal = constant(
  Ct((quoted "'" + quoted '"') ^ 1) / literals.string
    + C(digits * ("." * digits * exponent ^ -1 + exponent)) / literals.float * space
    + C(digits) / literals.int * space
    + (word "true" + word "True") * Cc(true)
    + (word "false" + word "False") * Cc(false)
    + (word "none" + word "None") * Cc(values.NONE)
)

local variable = node("variable", field("name", name))
local attribute = symbol "." * node("attribute", field("name", name / text.own))
local value = needed "expression"
local bound = V "expression" + constant(Cc(values.NONE))
local equals = symbol("=" * -P "=")

--- What stands in brackets: one index, or the three bounds of a slice.
local function subscript(bounds)
  bounds.type = #bounds == 1 and "item" or "slice"
  return bounds
end

local filter =
  node("filter", field("name", name + expected "a filter") * field("arguments", V "arguments") ^ -1)
local bare_argument = -(word "and" + word "or" + word "if" + word "else")
  * Ct(Ct(field("value", with_suffixes(V "primary", V "member"))))

local target = field("target", V "targets" + expected "a variable")
local loop_items = field("value", tuple_of(V "disjunction") + expected "a value")
local parameter = Ct(field("name", name) * (equals * field("default", value)) ^ -1)
local parameters = required "(" * field("parameters", Ct(several(parameter))) * required ")"

--- What follows the name of each tag.
local TAGS = {
  ["if"] = field("condition", needed "tuple"),
  elif = field("condition", needed "tuple"),
  ["for"] = target * required "in" * loop_items * (word "if" * field("filter", value)) ^ -1,
  set = target
    * (equals * field("value", needed "tuple") + field("filters", Ct((symbol "|" * filter) ^ 0))),
  filter = field("filters", Ct(filter * (symbol "|" * filter) ^ 0)),
  macro = field("name", name + expected "a name") * parameters,
}
local BARE_TAGS =
  "else break continue generation endif endfor endset endfilter endmacro endgeneration"
for tag in BARE_TAGS:gmatch("%a+") do
  TAGS[tag] = P(true)
end

local statement = P(false)
for tag, rest in pairs(TAGS) do
  statement = statement + word(tag) * field("type", Cc(tag)) * rest
end
statement = statement * symbol ":" ^ -1
  + Cmt(name, function(_, _, tag)
    limits.lacks("the tag %s", tag)
  end)
  + expected "the name of a tag"

--- A tag, with the signs that control the white space `before` and `after` it.
local function tag(opening, contents, closing)
  local sign = C(S "+-" ^ -1)
  local ending = field("after", sign) * closing + expected(("%q"):format(closing))
  return Ct(opening * field("before", sign) * contents * ending)
end

return P {
  "piece",
  piece = (
    tag("{{", space * field("type", Cc "output") * field("value", needed "tuple"), "}}")
    + tag("{%", space * statement, "%}")
    + tag("{#", field("type", Cc "comment") * (1 - S "+-" ^ -1 * "#}") ^ 0, "#}")
    + node("text", field("bytes", C((1 - "{" * S "{%#") ^ 1)))
  ) * lpeg.Cp(),

  targets = tuple_of(V "target"),
  target = with_suffixes(-word "in" * variable, attribute)
    + symbol "(" * V "targets" * required ")",

  tuple = tuple_of(V "expression"),
  -- Cmt builds the node at once. LPeg would otherwise refuse captures that are nested so deeply.
  expression = Cmt(
    with_suffixes(
      V "disjunction",
      node(
        "conditional",
        word "if"
          * field("condition", needed "disjunction")
          * (word "else" * field("otherwise", value)) ^ -1
      )
    ),
    function(_, place, result)
      return place, result
    end
  ),
  disjunction = chain("logic", "conjunction", word "or" * Cc "or"),
  conjunction = chain("logic", "negation", word "and" * Cc "and"),
  negation = node("negation", word "not" * needed "negation") + V "comparison",
  comparison = chain(
    "comparison",
    "sum",
    C(S "=!<>" * "=" + S "<>") + word "in" * Cc "in" + word "not" * word "in" * Cc "not in"
  ),
  sum = chain("arithmetic", "concatenation", C(S "+-")),
  concatenation = chain("arithmetic", "product", C "~"),
  product = chain("arithmetic", "power", C(P "//" + S "*/%")),
  power = chain("arithmetic", "filtered", C "**"),
  filtered = with_suffixes(V "signed", symbol "|" * filter + V "test"),
  signed = node("sign", -tag_end * field("sign", C(S "+-")) * space * needed "signed")
    + with_suffixes(V "primary", V "member"),
  primary = literal
    + variable
    + symbol "(" * (V "tuple" + node("tuple", true)) * required ")"
    + symbol "[" * node("list", several(V "expression")) * required "]"
    + symbol "{" * node("dict", several(Ct(V "expression" * required ":" * value))) * required "}",
  member = attribute
    + symbol "." * node("item", constant(C(digits) / literals.int)) * space
    + symbol "[" * (Ct(bound * (symbol ":" * bound) ^ -2) / subscript) * required "]"
    + node("call", field("arguments", V "arguments")),
  arguments = symbol "(" * Ct(several(V "argument")) * required ")",
  argument = Ct(
    (field("spread", C(P "**" + "*")) * space + field("name", name / text.own) * equals)
        * field("value", value)
      + field("value", V "expression")
  ),
  test = node(
    "test",
    word "is"
      * field("is_negated", word "not" * Cc(true)) ^ -1
      * field("name", name + expected "a test")
      * field("arguments", V "arguments" + bare_argument) ^ -1
  ),
}
