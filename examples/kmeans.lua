--- k-means with k-means++ seeding, on Gaussian blobs.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"

local BLOB_SPREAD = 2 -- of the blobs' centres; within a blob it is 1
local CANDIDATES = 8

local parser = command.parser("kmeans.lua", "Clusters random points that lie in Gaussian blobs.")
command.add_whole(parser, "--points", "How many points to make.", 100000)
command.add_whole(parser, "--features", "The coordinates of a point.", 16)
command.add_whole(parser, "--clusters", "How many blobs to make, and clusters to find.", 10)
command.add_whole(parser, "--steps", "The most steps to take.", 50)
command.add_whole(parser, "--seed", "Of the points and the first centres.", 0, 0)
local args = parser:parse()
if args.clusters > args.points then
  parser:error(("--clusters is %d, but --points is only %d"):format(args.clusters, args.points))
end

---@return lumat.Matrix points one to a row
---@return lumat.Matrix blobs the blob of each point
local function make_points()
  local centres = lumat.randn(args.clusters, args.features) * BLOB_SPREAD
  local blobs = lumat.ones(args.points, args.clusters):rowsample()
  return centres:take_rows(blobs) + lumat.randn(args.points, args.features), blobs
end

--- |p - c|² = |p|² - 2 p·c + |c|², so one product serves all pairs.
---@param points lumat.Matrix
---@param centres lumat.Matrix
---@return lumat.Matrix distances a row for each point and a column for each centre
local function squared_distances(points, centres)
  local distances = lumat.mul(points, centres, -2, 0, "N", "T")
  distances:add(distances, points:rownorm() ^ 2)
  distances:add(distances, centres:rownorm():trans() ^ 2)
  return distances:relu(distances) -- rounding can leave a small distance below 0
end

--- Greedy k-means++: draws a few points, the likelier the farther they are from the centres so far,
--- and keeps the one that shortens the distances most.
---@param points lumat.Matrix
---@return lumat.Matrix centres
local function first_centres(points)
  local centres = points:rows(1, 1)
  local nearest = squared_distances(points, centres)
  for _ = 2, args.clusters do
    local weights = lumat.ones(CANDIDATES, 1) * nearest:trans()
    local candidates = points:take_rows(weights:rowsample())
    local nearest_with = lumat.minimum(squared_distances(points, candidates), nearest)
    local best = nearest_with:colsum():rowargmin():item()
    centres = lumat.concat_rows { centres, candidates:row(best) }
    nearest = nearest_with:col(best)
  end
  return centres
end

---@param points lumat.Matrix
---@param centres lumat.Matrix
---@return lumat.Matrix clusters the nearest centre of each point
---@return number mean_squared_distance
local function assign(points, centres)
  local distances = squared_distances(points, centres)
  return distances:rowargmin(), distances:rowmin():mean()
end

--- Moves each centre to the mean of its points. A centre without points stays.
---@param centres lumat.Matrix
---@param points lumat.Matrix
---@param clusters lumat.Matrix the centre of each point
---@return lumat.Matrix
local function recentre(centres, points, clusters)
  local sums = points:sum_rows_by(clusters, args.clusters)
  local counts = lumat.ones(args.points, 1):sum_rows_by(clusters, args.clusters)
  return lumat.where(counts, sums / counts, centres)
end

--- The share of the points that come from the commonest blob of their cluster.
---@param clusters lumat.Matrix
---@param blobs lumat.Matrix
---@return number percent
local function purity(clusters, blobs)
  local counts = lumat.onehot(blobs, args.clusters):sum_rows_by(clusters, args.clusters)
  return 100 * counts:rowmax():sum() / args.points
end

local function main()
  lumat.set_default { device = args.device }
  lumat.seed(args.seed)
  local points, blobs = make_points()
  print("device: " .. points:device())

  local centres = lumat.scope(first_centres, points)
  local clusters = lumat.zeros(args.points, 1, { dtype = "int" })
  for step = 1, args.steps do
    local nearest, distance = lumat.scope(assign, points, centres)
    local moved = lumat.ne(nearest, clusters):sum()
    clusters = nearest
    local progress = "step %2d: mean squared distance %.4f, %d points changed cluster"
    print(progress:format(step, distance, moved))
    if moved == 0 then
      break
    end
    centres = lumat.scope(recentre, centres, points, clusters)
  end
  print(("purity: %.2f%%"):format(purity(clusters, blobs)))
end

command.run(main)
