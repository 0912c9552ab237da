--- Finds the network that comes closest to a resistance.
---
--- Every network joins two smaller ones, and one of them, the part, has at most half its resistors.
--- So the part's values can be listed, and trying each against the rest leaves no network out.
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
---@field progress fun(fraction: number)
---@field done number the fraction of the search before the present trial
---@field span number the fraction that the present trial stands for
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
  local full, rows = rest_table, trial.rests
  if not full.values and rows:nrow() == 1 and trial.rest_size <= trial.part_size + 1 then
    -- So large a part has so many values that a table for this one rest pays.
    full = tables.full(tables.values_of(self.levels, self.tables, trial.rest_size, rows))
    rows = columns.count_to(1)
  end
  if full.values then
    local below, above = tables.neighbours(full, rows, targets)
    keep(self:join(trial, below))
    keep(self:join(trial, above))
  else
    local is_inside = lumat.mul_elem(lumat.gt(targets, least), lumat.lt(targets, greatest))
    keep(self:descend(trial, targets, columns.find(is_inside)))
  end
  return best_row, best
end

--- Some goals and some splits of their subsets, each as the first and the last.
---@class resistors.Block
---@field part_size integer
---@field goals integer[]
---@field splits integer[]
---@field before number the fraction of the work before it, if all sizes of part count alike
---@field fraction number its own

--- Cuts the work on some goals into blocks of about a batch of values, large parts first.
---@param size integer of the goals' subsets
---@param goal_count integer
---@return fun(): resistors.Block?
function Search:blocks(size, goal_count)
  local largest = math.floor(size / 2)
  return coroutine.wrap(function()
    local before = 0
    for part_size = largest, 1, -1 do
      local split_count = self.levels[size].splits[part_size].parts:ncol()
      local values = self.tables[part_size].values
      local split_step = values and math.ceil(self.batch / values:ncol()) or 1
      local goal_step = math.ceil(split_step / split_count)
      local count = math.ceil(goal_count / goal_step) * math.ceil(split_count / split_step)
      for goal = 1, goal_count, goal_step do
        for split = 1, split_count, split_step do
          coroutine.yield {
            part_size = part_size,
            goals = { goal, math.min(goal + goal_step - 1, goal_count) },
            splits = { split, math.min(split + split_step - 1, split_count) },
            before = before,
            fraction = 1 / (largest * count),
          }
          before = before + 1 / (largest * count)
        end
      end
    end
  end)
end

--- Tries every split of every goal, depth first, so that each size holds one batch at a time.
---@param size integer of the goals' subsets, from 2
---@param all_goals resistors.Goals
---@return integer? row of the goals
---@return resistors.Outline?
function Search:pursue(size, all_goals)
  local best_row, best
  local done, span = self.done, self.span
  for block in self:blocks(size, all_goals.subset:nrow()) do
    if self.to_beat <= 0 then
      break
    end
    self.done, self.span = done + span * block.before, span * block.fraction
    self.progress(self.done)
    local batch = goals.map(all_goals, function(column)
      return column:rows(unpack(block.goals))
    end)
    local splits = self.levels[size].splits[block.part_size]
    local function side(subsets)
      return columns.flatten(subsets:cols(unpack(block.splits)):take_rows(batch.subset))
    end
    local parts, split_count = side(splits.parts), block.splits[2] - block.splits[1] + 1
    local row, outline = self:try {
      goals = goals.map(batch, columns.repeated, split_count),
      part_size = block.part_size,
      rest_size = size - block.part_size,
      parts = parts,
      rests = side(splits.rests),
      values = tables.values_of(self.levels, self.tables, block.part_size, parts),
    }
    if row then
      best_row, best = block.goals[1] - 1 + math.ceil(row / split_count), outline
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
---@field table_size? integer the most resistors of a subset whose values are kept
---@field progress? fun(fraction: number) told how much is done, from 0 to 1

--- Works on the default device.
---@param resistors integer[] in ascending order
---@param target number
---@param opts? resistors.Options
---@return resistors.Network
return function(resistors, target, opts)
  opts = opts or {}
  local levels = list_subsets(resistors)
  local search =
    setmetatable({ levels = levels, progress = opts.progress or function() end }, Search)
  search.tables = tables.build(levels, opts.table_size)
  local whole = search.tables[#resistors]
  search.batch = opts.batch or (whole.least:device() == "cpu" and CPU_BATCH or GPU_BATCH)

  -- Far out of range, all costs would round to the same.
  target = math.min(math.max(target, whole.least:item()), whole.greatest:item())
  search:restart(target)
  local best
  for size = opts.optional and 1 or #resistors, #resistors do
    -- The last size takes most of the time.
    search.done, search.span = 0, size == #resistors and 1 or 0
    best = search:among(size, target) or best
  end
  search.done, search.span = 1, 0
  search.progress(1)
  return search:fill_in(best)
end
