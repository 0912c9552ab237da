--- Finds the network that comes closest to a resistance.
---
--- Every network joins two smaller ones, and one of them, the part, has at most half its resistors.
--- So the part's values are in a table, and trying each against the rest leaves no network out.
local columns = require "resistors.columns"
local goals = require "resistors.goals"
local list_subsets = require "resistors.subsets"
local lumat = require "lumat"
local tables = require "resistors.tables"

local DOUBLE = { dtype = "double" }

-- How many values of parts are tried at once. A CPU wants them in its cache, a GPU wants few waits.
local CPU_BATCH, GPU_BATCH = 2 ^ 16, 2 ^ 22

--- A network in outline: its leaves are subsets, of which only the resistance is settled.
---@alias resistors.Outline resistors.Piece|{ joint: "+"|"|", [integer]: resistors.Outline }
---@alias resistors.Piece { size: integer, subset: integer, value: number }

--- Goals of one size, each repeated for every way to split off a part of another size.
---@class resistors.Trial
---@field goals resistors.Goals
---@field part_size integer
---@field rest_size integer
---@field parts lumat.Matrix a column of subsets
---@field rests lumat.Matrix a column of subsets
---@field values lumat.Matrix of the parts, a row to each

--- One search for one target.
---@class resistors.Search
---@field levels resistors.Level[]
---@field tables resistors.Table[]
---@field batch integer
---@field rounding number a cost must fall by more than this to count
---@field to_beat number
local Search = {}
Search.__index = Search

---@param trial resistors.Trial
---@param position integer in `trial.values`, row after row
---@return integer row, resistors.Piece part
local function part_at(trial, position)
  local row = math.ceil(position / trial.values:ncol())
  local value = columns.flatten(trial.values)[position][1]
  return row, { size = trial.part_size, subset = trial.parts[row][1], value = value }
end

--- Joins each value of each part to one value of its rest.
--- Like `descend`, `try` and `pursue`, it returns nothing unless it beats the best so far.
---@param trial resistors.Trial
---@param rest_values lumat.Matrix a column, or shaped as `trial.values`
---@return integer? row of the trial
---@return resistors.Outline?
function Search:join(trial, rest_values)
  local batch = trial.goals
  local costs = goals.join_cost(trial.values, rest_values, batch.target, batch.offset, batch.slope)
  local cost = costs:min()
  if cost >= self.to_beat then
    return
  end
  self.to_beat = cost - self.rounding
  local position = columns.flatten(costs):colargmin():item()
  local row, part = part_at(trial, position)
  local value = columns.flatten(rest_values)[rest_values:ncol() == 1 and row or position][1]
  local rest = { size = trial.rest_size, subset = trial.rests[row][1], value = value }
  return row, { joint = goals.better_joint(batch, row, part.value, value), part, rest }
end

--- Splits the rests in their turn.
---@param trial resistors.Trial
---@param targets lumat.Matrix of the rests, shaped as `trial.values`
---@param positions lumat.Matrix which of them to pursue
---@return integer? row of the trial
---@return resistors.Outline?
function Search:descend(trial, targets, positions)
  local rows = ((positions - 1) / targets:ncol()):to { dtype = "int" } + 1
  local rest_goals = goals.for_rests(
    goals.map(trial.goals, lumat.take_rows, rows),
    columns.flatten(trial.values):take_rows(positions),
    trial.rests:take_rows(rows),
    columns.flatten(targets):take_rows(positions)
  )
  local winner, rest = self:pursue(trial.rest_size, rest_goals)
  if winner then
    local row, part = part_at(trial, positions[winner][1])
    return row, { joint = part.value < trial.goals.target[row][1] and "+" or "|", part, rest }
  end
end

--- The cost falls as the rest nears its target. So the best rest is an end of its range, unless the
--- target lies inside: then it is one of the two values around the target.
---@param trial resistors.Trial
---@return integer? row of the trial
---@return resistors.Outline?
function Search:try(trial)
  local best_row, best
  local function keep(row, outline)
    best_row, best = row or best_row, outline or best
  end

  local rest_table = self.tables[trial.rest_size]
  local least = rest_table.least:take_rows(trial.rests)
  local greatest = rest_table.greatest:take_rows(trial.rests)
  keep(self:join(trial, least))
  keep(self:join(trial, greatest))

  local targets = goals.rest_target(trial.values, trial.goals.target, least, greatest)
  if rest_table.values then
    local below, above = tables.neighbours(rest_table, trial.rests, targets)
    keep(self:join(trial, below))
    keep(self:join(trial, above))
  else
    local is_inside = lumat.mul_elem(lumat.gt(targets, least), lumat.lt(targets, greatest))
    keep(self:descend(trial, targets, columns.find(is_inside)))
  end
  return best_row, best
end

--- Tries every split of every goal, depth first, so that each size holds one batch at a time.
---@param size integer of the goals' subsets, from 2
---@param all_goals resistors.Goals
---@return integer? row of the goals
---@return resistors.Outline?
function Search:pursue(size, all_goals)
  local best_row, best
  local goal_count = all_goals.subset:nrow()
  for part_size = math.floor(size / 2), 1, -1 do
    local splits = self.levels[size].splits[part_size]
    local part_values = assert(self.tables[part_size].values)
    local split_count = splits.parts:ncol()
    local step = math.ceil(self.batch / (split_count * part_values:ncol()))
    for first = 1, goal_count, step do
      if self.to_beat <= 0 then
        return best_row, best
      end
      local batch = goals.map(all_goals, function(column)
        return column:rows(first, math.min(first + step - 1, goal_count))
      end)
      local parts = columns.flatten(splits.parts:take_rows(batch.subset))
      local row, outline = self:try {
        goals = goals.map(batch, columns.repeated, split_count),
        part_size = part_size,
        rest_size = size - part_size,
        parts = parts,
        rests = columns.flatten(splits.rests:take_rows(batch.subset)),
        values = part_values:take_rows(parts),
      }
      if row then
        best_row, best = first - 1 + math.ceil(row / split_count), outline
      end
    end
  end
  return best_row, best
end

--- Forgets the best network so far.
---@param target number
function Search:restart(target)
  self.to_beat, self.rounding = math.huge, target * tables.ROUNDING
end

--- The tables hold no networks, so each piece is searched for again, with its value as the target.
---@param outline resistors.Outline
---@return resistors.Network
function Search:fill_in(outline)
  if outline.joint then
    return { joint = outline.joint, self:fill_in(outline[1]), self:fill_in(outline[2]) }
  elseif outline.size == 1 then
    return self.levels[1].members[outline.subset][1]
  end
  self:restart(outline.value)
  local goal = goals.whole(lumat.full(1, 1, outline.subset, DOUBLE), outline.value)
  return self:fill_in(select(2, self:pursue(outline.size, goal)))
end

--- The best network from any subset of a size, if it beats the best so far.
---@param size integer
---@param target number
---@return resistors.Outline?
function Search:among(size, target)
  if size > 1 then
    local subsets = columns.count_to(#self.levels[size].members)
    return (select(2, self:pursue(size, goals.whole(subsets, target))))
  end
  local costs = (self.tables[1].values - target):abs()
  self.to_beat = costs:min() - self.rounding
  return { size = 1, subset = costs:colargmin():item() }
end

---@class resistors.Options
---@field optional? boolean resistors may be left out; of equally good networks the smallest wins
---@field batch? integer how many values to try at once

--- Works on the default device.
---@param resistors integer[] in ascending order
---@param target number
---@param opts? resistors.Options
---@return resistors.Network
return function(resistors, target, opts)
  opts = opts or {}
  local levels = list_subsets(resistors)
  local search = setmetatable({ levels = levels, tables = tables.build(levels) }, Search)
  local whole = search.tables[#resistors]
  search.batch = opts.batch or (whole.least:device() == "cpu" and CPU_BATCH or GPU_BATCH)

  -- Far out of range, all costs would round to the same.
  target = math.min(math.max(target, whole.least:item()), whole.greatest:item())
  search:restart(target)
  local best
  for size = opts.optional and 1 or #resistors, #resistors do
    best = search:among(size, target) or best
  end
  return search:fill_in(best)
end
