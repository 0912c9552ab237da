--- Deterministic automata over bytes. A state is a table from each byte that may come next to the
--- state after it, and is filled when it is first read. So there may be endlessly many, as nested
--- JSON needs. Each function takes the state that comes `after` its own text, in place of a stack.
local automaton = {}

---@class lumat.State
---@field [integer] lumat.State
---@field is_final? boolean
---@field room? number it takes any so many characters that JSON's strings need not escape
---@field is_room_exact? boolean and no more of them

---@type lumat.State
automaton.FINAL = { is_final = true }

-- Alternatives that begin alike and nest could double at each level. Any one gives a valid text.
local MOST_ALTERNATIVES = 1024

local UNFILLED = {}

---@param state table
---@return lumat.State
local function filled(state)
  if getmetatable(state) then
    local fill = setmetatable(state, nil).fill
    state.fill = nil
    fill(state)
  end
  return state
end

function UNFILLED.__index(state, key)
  return filled(state)[key]
end

---@param fill fun(state: lumat.State)
---@return lumat.State
function automaton.state(fill)
  return setmetatable({ fill = fill }, UNFILLED)
end

--- Iterates over the bytes that a state takes, with the state after each.
---@param state lumat.State
---@param visit fun(byte: integer, target: lumat.State)
local function each_byte(state, visit)
  for key, target in pairs(filled(state)) do
    if type(key) == "number" then
      visit(key, target)
    end
  end
end

--- Makes the state take all that `source` takes.
---@param state lumat.State
---@param source lumat.State
function automaton.copy(state, source)
  each_byte(source, function(byte, target)
    state[byte] = target
  end)
  state.is_final, state.room, state.is_room_exact =
    source.is_final, source.room, source.is_room_exact
end

--- The state that the function gives, which is called only if a text gets so far.
---@param make fun(...: any): lumat.State
---@return lumat.State
function automaton.lazy(make, ...)
  local arguments = { ... }
  return automaton.state(function(state)
    automaton.copy(state, make(unpack(arguments)))
  end)
end

--- Equal sets of alternatives share a state, or a loop in each would make new states for ever.
---@type table<string, lumat.State>
local unions = setmetatable({}, { __mode = "v" })

---@param state table with its `parts`
local function fill_union(state)
  local targets = {}
  for _, part in ipairs(state.parts) do
    each_byte(part, function(byte, target)
      targets[byte] = targets[byte] or {}
      table.insert(targets[byte], target)
    end)
    state.is_final = state.is_final or part.is_final
    state.room = part.room and math.max(part.room, state.room or 0) or state.room
  end
  for byte, list in pairs(targets) do
    state[byte] = automaton.either(list)
  end
end

--- Takes what any of the states takes.
---@param states lumat.State[]
---@return lumat.State
function automaton.either(states)
  if #states == 1 then
    return states[1]
  end
  local parts, addresses, is_listed = {}, {}, {}
  for _, state in ipairs(states) do
    for _, part in ipairs(rawget(state, "parts") or { state }) do
      if not is_listed[part] and #parts < MOST_ALTERNATIVES then
        is_listed[part], parts[#parts + 1], addresses[#parts + 1] = true, part, ("%p"):format(part)
      end
    end
  end
  local key = table.concat(addresses)
  local union = #parts == 1 and parts[1] or unions[key]
  if not union then
    union = setmetatable({ fill = fill_union, parts = parts }, UNFILLED)
    unions[key] = union
  end
  return union
end

---@param text string
---@param after lumat.State
---@return lumat.State
function automaton.text(text, after)
  for place = #text, 1, -1 do
    after = { [text:byte(place)] = after }
  end
  return after
end

--- Sorts texts by their byte at a place.
---@generic T
---@param values table<string, T>
---@param place integer
---@return table<integer, table<string, T>> groups
---@return T? value of the text that has ended before
function automaton.by_byte(values, place)
  local groups, ended = {}, nil
  for text, value in pairs(values) do
    local byte = text:byte(place)
    if byte then
      groups[byte] = groups[byte] or {}
      groups[byte][text] = value
    else
      ended = value
    end
  end
  return groups, ended
end

--- Takes any of the texts.
---@param afters table<string, lumat.State> by the texts
---@param place? integer of their first byte that is still to come
---@return lumat.State
function automaton.texts(afters, place)
  return automaton.lazy(function()
    local state, groups, ended = {}, automaton.by_byte(afters, place or 1)
    for byte, group in pairs(groups) do
      state[byte] = automaton.texts(group, (place or 1) + 1)
    end
    return automaton.either { state, ended }
  end)
end

--- The bytes of each of Lua's classes, such as "[a-f]".
---@type table<string, integer[]>
local bytes_of = setmetatable({}, {
  __index = function(known, class)
    local bytes = {}
    for byte = 0, 255 do
      bytes[#bytes + 1] = string.char(byte):find(class) and byte or nil
    end
    known[class] = bytes
    return bytes
  end,
})

--- Makes the state take each byte of a class.
---@param state lumat.State
---@param class string
---@param after lumat.State
function automaton.add(state, class, after)
  for _, byte in ipairs(bytes_of[class]) do
    state[byte] = after
  end
end

---@param atom string
---@param least integer
---@param most integer
---@param after lumat.State
---@return lumat.State
local function repeated(atom, least, most, after)
  if most == 0 then
    return after
  end
  return automaton.state(function(state)
    local rest = repeated(atom, least - 1, most - 1, after)
    if least <= 0 then
      automaton.copy(state, automaton.either { after, repeated(atom, 1, 1, rest) })
    elseif atom:find("^%(") then
      automaton.copy(state, automaton.pattern(atom:sub(2, -2), rest))
    else
      automaton.add(state, #atom == 1 and atom:gsub("%p", "%%%0") or atom, rest)
    end
  end)
end

--- For each pattern, its alternatives, which are lists of an atom and its least and most counts.
---@type table<string, table[][]>
local parsed = setmetatable({}, {
  __index = function(known, pattern)
    local alternatives, rest = { {} }, pattern
    while rest ~= "" do
      local atom = rest:match("^%b()") or rest:match("^%b[]") or rest:sub(1, 1)
      local counts, least, most = rest:match("^({(%d+),(%d+)})", #atom + 1)
      if atom == "|" then
        alternatives[#alternatives + 1] = {}
      else
        table.insert(
          alternatives[#alternatives],
          { atom, tonumber(least or 1), tonumber(most or 1) }
        )
      end
      rest = rest:sub(#atom + #(counts or "") + 1)
    end
    known[pattern] = alternatives
    return alternatives
  end,
})

--- Takes what one of lumat's own regular expressions matches. They have (a|b), [a-z] and {1,8}.
---@param pattern string
---@param after lumat.State
---@return lumat.State
function automaton.pattern(pattern, after)
  local starts = {}
  for k, atoms in ipairs(parsed[pattern]) do
    starts[k] = after
    for place = #atoms, 1, -1 do
      local atom, least, most = unpack(atoms[place])
      starts[k] = repeated(atom, least, most, starts[k])
    end
  end
  return automaton.either(starts)
end

---@param state lumat.State?
---@param text string
---@return lumat.State? state after the text, unless that is not taken
function automaton.follow(state, text)
  for place = 1, #text do
    state = state and state[text:byte(place)]
  end
  return state
end

--- Whether the text must end here.
---@param state lumat.State
---@return boolean
function automaton.is_complete(state)
  return state.is_final == true and table.maxn(state) == 0 and not state[0]
end

return automaton
