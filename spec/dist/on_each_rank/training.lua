local dist = require "lumat.dist"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local rank, size = dist.rank(), dist.size()

-- Each rank's value, from rank 0 on.
local function gathered(value)
  local values = {}
  for root = 0, size - 1 do
    local own = lumat.full(1, 1, value, { dtype = "double", device = "cpu" })
    values[root + 1] = dist.broadcast(own, { root = root }):item()
  end
  return values
end

suite.on_cpu("the ranks", function()
  it("count from 0", function()
    assert.are.same({ unpack({ 0, 1, 2 }, 1, size) }, gathered(rank))
    assert.equal(rank, dist.local_rank())
  end)

  it("share the cores", function()
    local cores = tonumber(assert(io.popen("nproc")):read("*a"))
    local share = math.max(1, math.floor(cores / size))
    assert.equal(tonumber(os.getenv("OMP_NUM_THREADS")) or share, lumat.threads())
  end)

  it("wait at a barrier for the slowest", function()
    local path = ("%s/arrived"):format(os.getenv("OMPI_MCA_orte_jobfam_session_dir"))
    if rank == size - 1 then
      os.execute("sleep 0.1")
      suite.write_file(path, "late")
    end
    dist.barrier()
    assert.equal("late", suite.read_file(path))
  end)

  it("each go on with their own random numbers from the file that one has saved", function()
    local path = ("%s/optimizer"):format(os.getenv("OMPI_MCA_orte_jobfam_session_dir"))
    local params = { lumat.zeros(1, 1) }
    local optimizer = nn.SGD(params)
    for saver, seed in pairs { [0] = 2 ^ 53 - 7 * rank, [1] = -3 } do
      lumat.seed(seed)
      optimizer:step(dist.average { lumat.rand(1, 1) })
      if rank == saver then
        optimizer:save(path)
      end
      dist.barrier()
      local unbroken = lumat.rand(1, 4):totable()
      lumat.seed(99)
      optimizer:load(path)
      assert.same(unbroken, lumat.rand(1, 4):totable())
    end

    dist.barrier()
    lumat.seed(rank) -- which the others have not heard of, so the file lacks their seeds
    if rank == 0 then
      optimizer:save(path)
    end
    dist.barrier()
    optimizer:load(path)
    assert.equal(rank, lumat.random_state().seed)
  end)

  it("drop different elements after dist.seed, and rank 0 those of lumat.seed", function()
    local function mask_as_number(seed)
      seed(5)
      local mask = nn.Dropout(0.5)(lumat.ones(1, 500, { dtype = "double" }))
      return lumat.mul_elem(mask, lumat.arange(1, 500, { dtype = "double" }):sqrt()):sum()
    end
    local masks = gathered(mask_as_number(dist.seed))
    assert.equal(mask_as_number(lumat.seed), masks[1])
    for k = 1, size do
      assert.not_equal(masks[k], masks[k % size + 1])
    end
  end)
end)

suite.on_cpu("distributed nn.batches", function()
  local function numbers(count)
    return { lumat.arange(1, count):trans() }
  end

  it("gives every example to one rank, and every rank some in each step", function()
    dist.seed(1)
    for count = size, 9 * size do
      local seen, steps = lumat.zeros(1, count), 0
      local opts = { size = 3, shuffle = count % 2 == 0, distributed = true }
      for batch in nn.batches(numbers(count), opts) do
        assert(batch:nrow() >= 1 and batch:nrow() <= 4)
        seen, steps = seen + lumat.onehot(batch, count):colsum(), steps + 1
      end
      suite.assert_matrix(1 / size, dist.average(seen), 1e-6)
      for _, other in ipairs(gathered(steps)) do
        assert.equal(math.ceil((count - size + 1) / (3 * size)), other)
      end
    end
  end)

  it("drops a step that is not full on all ranks, if asked", function()
    local next_batch =
      nn.batches(numbers(4 * size - 1), { size = 2, drop_last = true, distributed = true })
    suite.assert_matrix({ { 2 * rank + 1 }, { 2 * rank + 2 } }, next_batch())
    assert.is_nil(next_batch())
  end)

  it("fails on every rank if they differ, if one is wrong, or if there are too few", function()
    local function assert_refused(count, batch_size, message)
      suite.assert_fails(function()
        nn.batches(numbers(count), { size = batch_size, distributed = true })
      end, message)
    end
    assert_refused(10 + rank, 2, "the count of examples is 10 on rank 0, but 11 on rank 1")
    assert_refused(10, rank, "size must be a whole number from 1, got 0")
    assert_refused(size - 1, 2, ("%d ranks, but examples for only %d"):format(size, size - 1))
  end)
end)

gradients.in_double("ranks with batches of 64", function()
  it("train as one process does with their joint batch", function()
    -- Five epochs of ten steps, the last of which is short and uneven.
    local points = lumat.randn(9 * 64 * size + 13, 6)
    local labels = (points * lumat.randn(6, 3)):rowargmax():to { device = "cpu" }
    local function trained(seed, batching)
      seed(2)
      local model = nn.Sequential { nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3) }
      local params = model:parameters()
      local optimizer = nn.SGD(params, { lr = 0.1, momentum = 0.9 })
      if batching.distributed then
        dist.broadcast(params)
      end
      for _ = 1, 5 do
        for x, y in nn.batches({ points, labels }, batching) do
          local _, grads = lumat.grad(function()
            return nn.cross_entropy(model(x), y)
          end, params)
          optimizer:step(
            batching.distributed and dist.average(grads, { weight = x:nrow() }) or grads
          )
        end
      end
      assert.equal(50, optimizer.steps)
      assert(nn.accuracy(model(points), labels) > 0.9)
      return params
    end
    local together = trained(dist.seed, { size = 64, shuffle = true, distributed = true })
    for name, alone in pairs(trained(lumat.seed, { size = 64 * size, shuffle = true })) do
      suite.assert_near(0, (together[name] - alone):abs():max(), 1e-10)
    end
  end)
end)
