--- Reads a template into a tree of blocks, with transformers' settings for white space.
local grammar = require "lumat.jinja.grammar"
local limits = require "lumat.jinja.limits"
local text = require "lumat.jinja.text"
local unicode = require "lumat.jinja.unicode"

local OPENS_BLOCK =
  { ["if"] = true, ["for"] = true, filter = true, macro = true, generation = true }
local BRANCHES = { ["if"] = { elif = true, ["else"] = true }, ["for"] = { ["else"] = true } }

--- The template's tags and texts, each with its line.
---@param source string
---@return lumat.JinjaNode[]
local function read_pieces(source)
  local pieces, place = {}, 1
  limits.line = 1
  while place <= #source do
    local is_read, piece, after = pcall(grammar.match, grammar, source, place)
    if not is_read then
      local is_deep = piece:find("^[%l ]*stack overflow") or piece:find("^subcapture nesting")
      limits.fail("%s", is_deep and "an expression is too long or nested too deeply" or piece)
    end
    pieces[#pieces + 1], piece.line = piece, limits.line
    limits.line = limits.line + select(2, source:sub(place, after - 1):gsub("\n", ""))
    place = after
  end
  return pieces
end

--- The text between two tags, less the white space that they remove: all of it for a minus sign.
--- Otherwise a tag that writes nothing takes its indentation and its newline, but for a plus sign.
---@param bytes string
---@param previous? lumat.JinjaNode
---@param following? lumat.JinjaNode
---@return lumat.JinjaText
local function trimmed(bytes, previous, following)
  local rest = text.own(bytes)
  if following and following.before == "-" then
    rest = text.strip_end(rest, unicode.SPACES)
  elseif following and following.before == "" and following.type ~= "output" then
    local line_start = bytes:match("^.*\n()") or not previous and 1
    if line_start and text.seek(rest, line_start, unicode.SPACES, nil) > #bytes then
      rest = text.sub(rest, 1, line_start - 1)
    end
  end
  if previous and previous.after == "-" then
    return text.strip_start(rest, unicode.SPACES)
  end
  local takes_newline = previous and previous.after == "" and previous.type ~= "output"
  return takes_newline and rest.bytes:find("^\n") and text.sub(rest, 2) or rest
end

---@param open lumat.JinjaNode[] the blocks around a place, from the outermost
---@return boolean
local function is_in_loop(open)
  for k = #open, 1, -1 do
    if open[k].type == "macro" or open[k].type == "generation" then
      return false
    elseif open[k].type == "for" and #open[k].branches == 1 then
      return true
    end
  end
  return false
end

--- Puts a tag in its place. A block's first branch is its own tag, and each branch has a body.
---@param open lumat.JinjaNode[]
---@param tag lumat.JinjaNode
local function place_tag(open, tag)
  local block, type = open[#open], tag.type
  local branch = block.branches[#block.branches]
  if type == "end" .. block.type then
    open[#open] = nil
  elseif (BRANCHES[block.type] or {})[type] and branch.type ~= "else" then
    block.branches[#block.branches + 1], tag.body = tag, {}
  elseif type == "elif" or type == "else" or type:find("^end") then
    limits.fail("%s does not belong to the %s that starts at line %d", type, block.type, block.line)
  elseif (type == "break" or type == "continue") and not is_in_loop(open) then
    limits.fail("%s is outside a loop", type)
  else
    branch.body[#branch.body + 1] = tag
    if OPENS_BLOCK[type] or type == "set" and not tag.value then
      open[#open + 1], tag.branches, tag.body = tag, { tag }, {}
    end
  end
end

---@param source string
---@return lumat.JinjaNode[]
return function(source)
  local root = { type = "template", line = 1, body = {} }
  local open, pieces = { root }, read_pieces((source:gsub("\r\n?", "\n"):gsub("\n$", "")))
  root.branches = { root }
  for k, piece in ipairs(pieces) do
    limits.line = piece.line
    if piece.type == "text" then
      local value =
        { type = "constant", value = trimmed(piece.bytes, pieces[k - 1], pieces[k + 1]) }
      place_tag(open, { type = "output", line = piece.line, value = value })
    elseif piece.type ~= "comment" then
      place_tag(open, piece)
    end
    if #open > limits.MOST_NESTING then
      limits.fail("blocks are nested more than %d deep", limits.MOST_NESTING)
    end
  end
  if #open > 1 then
    limits.line = open[#open].line
    limits.fail("this %s has no end%s", open[#open].type, open[#open].type)
  end
  return root.body
end
