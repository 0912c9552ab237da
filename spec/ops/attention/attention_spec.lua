-- Attention across the edges of its blocks, and inputs that other libraries have got wrong.
local lumat = require "lumat"
local suite = require "spec.support.suite"

local NAN = 0 / 0
local CPU_DOUBLES = { dtype = "double", device = "cpu" }

local function total(lengths)
  local sum = 0
  for _, length in ipairs(lengths) do
    sum = sum + length
  end
  return sum
end

local function head_of(matrix, head, heads)
  local size = matrix:ncol() / heads
  return matrix:cols((head - 1) * size + 1, head * size)
end

-- One head of one sequence, from products and a softmax.
local function plain_head(q, k, v, opts, bias)
  local positions = lumat.arange(1, q:nrow(), CPU_DOUBLES):trans() + (k:nrow() - q:nrow())
  local distances = lumat.empty(q:nrow(), k:nrow(), CPU_DOUBLES)
  distances:add(lumat.arange(1, k:nrow(), CPU_DOUBLES), positions, 1, -1)
  local window = opts.window or math.huge
  local is_seen =
    lumat.mul_elem(lumat.gt(distances, -window), lumat.lt(distances, opts.causal and 1 or window))
  local scores = lumat.mul(q, k, q:ncol() ^ -0.5, 0, "N", "T")
  if bias and distances:nrow() * distances:ncol() > 0 then
    local reach = (bias:ncol() - 1) / 2
    local columns = (distances:clamp(-reach, reach) + reach + 1):reshape(1, q:nrow() * k:nrow())
    scores = scores + bias:take_cols(columns):reshape(scores:shape())
  end
  return lumat.mul_elem(lumat.where(is_seen, scores, -1e300):softmax(), is_seen) * v
end

local function plain_attention(q, k, v, opts)
  local sequences, query, key = {}, 0, 0
  for s, length in ipairs(opts.lengths) do
    local heads, key_length = {}, opts.key_lengths[s]
    key = opts.key_starts and opts.key_starts[s] - 1 or key
    for head = 1, opts.heads do
      local kv_head = math.ceil(head * opts.kv_heads / opts.heads)
      heads[head] = plain_head(
        head_of(q, head, opts.heads):rows(query + 1, query + length),
        head_of(k, kv_head, opts.kv_heads):rows(key + 1, key + key_length),
        head_of(v, kv_head, opts.kv_heads):rows(key + 1, key + key_length),
        opts,
        opts.bias and opts.bias:row(head)
      )
    end
    sequences[s], query, key = lumat.concat_cols(heads), query + length, key + key_length
  end
  return lumat.concat_rows(sequences)
end

-- The output, and the gradients of q, k, v and the bias for the given one of the output.
local function with_gradients(attend, inputs, opts)
  local output
  local _, grads = lumat.grad(function()
    output = attend(inputs[1], inputs[2], inputs[3], opts)
    return lumat.mul_elem(output, inputs[4]):allsum()
  end, { inputs[1], inputs[2], inputs[3], opts and opts.bias })
  return { output, unpack(grads) }
end

-- q, k, v, the output's gradient and a bias: views with gaps, whose values are exact as floats.
local function random_inputs(case, placement)
  lumat.seed(1)
  local function random(nrow, ncol)
    return lumat.randn(nrow, ncol + 4, { dtype = "float", device = "cpu" }):to(placement):cols(5)
  end
  local queries, keys = total(case.lengths), case.cache_rows or total(case.key_lengths)
  return {
    random(queries, case.heads * case.size),
    random(keys, case.kv_heads * case.size),
    random(keys, case.kv_heads * case.value_size),
    random(queries, case.heads * case.value_size),
    case.reach and random(case.heads, 2 * case.reach + 1),
  }
end

local function options_of(case, inputs)
  local opts = { bias = inputs and inputs[5] }
  for key in ("heads kv_heads causal lengths key_lengths key_starts window"):gmatch("%S+") do
    opts[key] = case[key]
  end
  return opts
end

local function assert_close(expected, actual, tolerance)
  assert.same({ expected:shape() }, { actual:shape() })
  local error = (actual:to(CPU_DOUBLES) - expected:to(CPU_DOUBLES)):abs():max()
  suite.assert_near(0, error, tolerance)
end

-- The CPU's blocks are 256 queries and 128 keys, and a GPU's tiles 64 floats or 32 doubles a side.
-- Up to three queries go one by one, over slices of 64 keys.
-- stylua: ignore
local CASES = {
  { "equal sequences", lengths = { 33, 33 }, heads = 2, size = 16 },
  { "equal causal sequences", lengths = { 64, 64 }, causal = true, size = 8 },
  { "causal sequences around a block", lengths = { 257, 0, 1, 63 }, causal = true, size = 3 },
  { "more keys than queries", lengths = { 5, 70 }, key_lengths = { 260, 72 }, causal = true },
  { "more queries than keys", lengths = { 270, 4 }, key_lengths = { 7, 0 }, causal = true },
  { "keys without queries", lengths = { 0, 9 }, key_lengths = { 70, 130 } },
  { "shared key heads", lengths = { 20, 7 }, heads = 6, kv_heads = 2, causal = true },
  { "wide heads", lengths = { 18 }, size = 130, value_size = 67, causal = true },
  { "one query", lengths = { 1 }, key_lengths = { 521 }, heads = 3, kv_heads = 1, size = 19 },
  { "one query with wide heads", lengths = { 1 }, key_lengths = { 5 }, size = 300 },
  { "few queries", lengths = { 3, 0, 2, 1 }, key_lengths = { 257, 3, 1, 0 }, causal = true },
  { "few queries in groups", lengths = { 2 }, key_lengths = { 67 }, heads = 4, kv_heads = 2,
    size = 40, value_size = 75 },
  { "a causal window", lengths = { 400, 9 }, causal = true, window = 70 },
  { "a window on both sides", lengths = { 300, 2 }, window = 5, heads = 2 },
  { "a window of one", lengths = { 20 }, window = 1 },
  { "a window after a cache", lengths = { 7, 30 }, key_lengths = { 300, 9 }, window = 11 },
  { "a window for few queries", lengths = { 3, 1 }, key_lengths = { 194, 128 }, window = 64,
    causal = true },
  { "a bias", lengths = { 270, 0, 35 }, heads = 2, kv_heads = 1, reach = 40 },
  { "a bias of one column, and wide heads", lengths = { 9, 9 }, size = 70, reach = 0 },
  { "a causal bias in a window", lengths = { 70 }, key_lengths = { 140 }, causal = true,
    window = 50, reach = 200 },
  { "a bias for few queries", lengths = { 2, 1 }, key_lengths = { 70, 3 }, heads = 3, reach = 4 },
  { "sequences anywhere in a cache", lengths = { 5, 0, 40 }, key_lengths = { 9, 2, 70 },
    key_starts = { 90, 1, 7 }, cache_rows = 99, causal = true },
  { "few queries anywhere in a cache", lengths = { 1, 1 }, key_lengths = { 66, 66 },
    key_starts = { 80, 3 }, cache_rows = 150 },
  { "a long head in a window", lengths = { 513 }, key_lengths = { 1025 }, window = 200,
    reach = 3, is_for_cpu = true },
  -- The CPU cuts such a head into parts for its gradient.
  { "one long head", lengths = { 513 }, key_lengths = { 1025 }, causal = true, is_for_cpu = true },
}
for _, case in ipairs(CASES) do
  case.key_lengths, case.heads, case.size =
    case.key_lengths or case.lengths, case.heads or 1, case.size or 4
  case.kv_heads, case.value_size = case.kv_heads or case.heads, case.value_size or case.size
end

suite.on_each_placement("attention", function(placement)
  local tolerance = placement.dtype == "float" and 1e-5 or 1e-13

  local function matrix(rows)
    return lumat.matrix(rows, placement)
  end

  local function column(values)
    return matrix(values):trans()
  end

  for _, case in ipairs(CASES) do
    if placement.device == "cpu" or not case.is_for_cpu then
      it("and its gradients are those of products and a softmax, for " .. case[1], function()
        local inputs, doubles = random_inputs(case, placement), random_inputs(case, CPU_DOUBLES)
        local opts = options_of(case, inputs)
        local expected = with_gradients(plain_attention, doubles, options_of(case, doubles))
        for k, result in ipairs(with_gradients(lumat.attention, inputs, opts)) do
          -- The bias's gradient is a long sum.
          assert_close(expected[k], result, tolerance * (k == 5 and 10 or 1))
        end
        local q, k, v = unpack(inputs)
        assert_close(expected[1], lumat.attention(q, k, v, opts), tolerance)
        for _, dtype in ipairs(placement.dtype == "float" and { "half", "bfloat16" } or {}) do
          local keys, values = k:to { dtype = dtype }, v:to { dtype = dtype }
          local widened = lumat.attention(q, keys:to(placement), values:to(placement), opts)
          assert_close(widened, lumat.attention(q, keys, values, opts), 0)
        end
      end)
    end
  end

  it("aligns the last query with the last key", function()
    local keys, values = column { 5, -3, 1 }, column { 1, 2, 6 }
    local function attend(queries)
      return lumat.attention(lumat.zeros(queries, 1, placement), keys, values, { causal = true })
    end
    suite.assert_matrix(3, attend(1), tolerance)
    suite.assert_matrix({ { 0 }, { 1 }, { 1.5 }, { 3 } }, attend(4), tolerance)
  end)

  it("gives 0 to a query without any key, and gradients of 0", function()
    local q, none = lumat.ones(5, 2, placement), lumat.ones(0, 2, placement)
    suite.assert_matrix(0, lumat.attention(q:row(1), none, none))
    local results = with_gradients(lumat.attention, { q, none, none:create(), q:clone() })
    suite.assert_matrix(0, results[1])
    suite.assert_matrix(0, results[2])
  end)

  it("gives consecutive query heads the same key head", function()
    for _, queries in ipairs { 1, 4 } do
      local q, opts = lumat.ones(queries, 4, placement), { heads = 4, kv_heads = 2 }
      local result = lumat.attention(q, matrix { 1, 1 }, matrix { 10, 20 }, opts)
      suite.assert_matrix({ { 10, 10, 20, 20 } }, result:row(queries), tolerance)
    end
  end)

  it("does not read the unused part of a cache", function()
    local cache = lumat.full(8, 2, NAN, placement)
    cache:rows(1, 3):copy(matrix { { 0, 1 }, { 0, 2 }, { 0, 6 } })
    for _, queries in ipairs { 1, 4 } do
      local q, used = lumat.ones(queries, 1, placement), cache:rows(1, 3)
      suite.assert_matrix(3, lumat.attention(q, used:col(1), used:col(2)), tolerance)
    end
  end)

  it("keeps NaN and infinity in a later position from the earlier ones", function()
    local case = { lengths = { 11 }, key_lengths = { 11 }, heads = 1, kv_heads = 1, causal = true }
    case.size, case.value_size = 3, 3
    local opts = options_of(case)
    local clean = with_gradients(lumat.attention, random_inputs(case, placement), opts)
    for input = 1, 3 do
      for _, value in ipairs { NAN, math.huge } do
        local inputs = random_inputs(case, placement)
        inputs[input]:row(10):fill(value)
        local results = with_gradients(lumat.attention, inputs, opts)
        assert_close(clean[1]:rows(1, 9), results[1]:rows(1, 9), 0)
        assert_close(clean[2]:rows(1, 9), results[2]:rows(1, 9), 0)
        assert.is_false(math.abs(results[1]:get(10, 1)) < math.huge)
        local few = lumat.attention(inputs[1]:rows(9), inputs[2], inputs[3], { causal = true })
        assert_close(clean[1]:row(9), few:row(1), tolerance)
        assert.is_false(math.abs(few:get(2, 1)) < math.huge)
      end
    end
  end)

  it("keeps NaN from the queries whose window has passed it", function()
    local x = lumat.randn(30, 3, placement)
    local spoiled = x:clone():set(4, 2, NAN)
    local opts = { window = 6 }
    local result = lumat.attention(x, spoiled, spoiled, opts)
    assert_close(lumat.attention(x, x, x, opts):rows(10), result:rows(10), tolerance)
    suite.assert_matrix(NAN, result:rows(1, 9))
  end)

  it("drops a share of the weights, the same on every device and for the gradient", function()
    local case = { lengths = { 150 }, key_lengths = { 140 }, heads = 1, kv_heads = 1, reach = 2 }
    case.size, case.value_size = 3, 5
    local function dropped(inputs, q, v)
      lumat.seed(7)
      return lumat.attention(q, inputs[2], v, { dropout = 0.25, bias = inputs[5] })
    end
    local doubles, inputs = random_inputs(case, CPU_DOUBLES), random_inputs(case, placement)
    -- With the identity for values, the result is the weights.
    local identity = lumat.eye(140, CPU_DOUBLES)
    local kept = lumat.gt(dropped(doubles, doubles[1], identity), 0)
    suite.assert_near(0.75, kept:mean(), 0.01)
    assert.is_true(kept:rowmean():min() > 0.6 and kept:colmean():min() > 0.6)
    local next_draw = lumat.attention(doubles[1], doubles[2], identity, { dropout = 0.25 })
    suite.assert_near(0.75 ^ 2, lumat.mul_elem(kept, lumat.gt(next_draw, 0)):mean(), 0.015)

    local expected = with_gradients(function(q, k, v)
      return lumat.mul_elem(plain_head(q, k, identity, {}, doubles[5]), kept / 0.75) * v
    end, doubles, { bias = doubles[5] })
    local results = with_gradients(function(q, _, v)
      return dropped(inputs, q, v), lumat.rand(1, 1)
    end, inputs, { bias = inputs[5] })
    for k = 1, 5 do
      assert_close(expected[k], results[k], 10 * tolerance)
    end
  end)

  it("shares the weight of huge equal scores, also in its gradient", function()
    local k = lumat.full(300, 1, -1e15, placement)
    k:rows(299):fill(1e15)
    local v, q = lumat.arange(1, 300, placement):trans(), matrix { 1e15 }
    suite.assert_matrix(299.5, lumat.attention(q, k, v))
    local results = with_gradients(lumat.attention, { q, k, v, matrix { 1 } })
    suite.assert_matrix(299.5, results[1])
    suite.assert_matrix({ { 0 }, { 0.5 }, { 0.5 } }, results[4]:rows(298))
  end)
end)

suite.on_each_placement("rope", function(placement)
  it("turns by a late position's angle in full precision", function()
    local x = lumat.matrix({ 1, 0 }, placement)
    suite.assert_matrix({ { 0.819306, -0.573357 } }, x:rope { first = 258 }, 1e-6)
    local angle = 2 ^ 24 + 1
    local expected = { { math.cos(angle), math.sin(angle) } }
    suite.assert_matrix(expected, x:rope { first = angle + 1 }, 2e-7)
  end)

  it("takes a first position for each sequence", function()
    local x = lumat.randn(5, 4, placement)
    local apart = { x:rows(1, 2):rope { first = 9 }, x:rows(3):rope { first = 400 } }
    local together = x:rope { lengths = { 2, 0, 3 }, first = { 9, 1, 400 } }
    suite.assert_matrix(lumat.concat_rows(apart):totable(), together)
  end)

  it("takes frequencies in place of a base", function()
    local x = lumat.matrix({ 1, 2, 0, 0 }, placement)
    local expected = { { math.cos(20), 2 * math.cos(-0.5), math.sin(20), 2 * math.sin(-0.5) } }
    suite.assert_matrix(expected, x:rope { first = 3, frequencies = { 10, -0.25 } }, 3e-7)
  end)
end)

suite.on_each_device("rms_norm of floats", function(device)
  it("takes values whose squares would overflow or vanish", function()
    local floats = { dtype = "float", device = device }
    local x = lumat.matrix({ { 3e30, -3e30 }, { 3e-30, -3e-30 } }, floats)
    local result = lumat.rms_norm(x, lumat.ones(1, 2, floats), 0)
    suite.assert_matrix({ { 1, -1 }, { 1, -1 } }, result, 1e-6)
  end)
end)

suite.on_cpu("on the CPU", function()
  local function ones(nrow, ncol)
    return lumat.ones(nrow, ncol, CPU_DOUBLES)
  end

  it("attention and its gradients have the same bits on any number of threads", function()
    local threads = lumat.threads()
    finally(function()
      lumat.set_threads(threads)
    end)
    local case = CASES[#CASES]
    local inputs, results = random_inputs(case, CPU_DOUBLES), {}
    for k, count in ipairs { 1, 3 } do
      lumat.set_threads(count)
      results[k] = with_gradients(lumat.attention, inputs, options_of(case))
    end
    for k = 1, 4 do
      assert_close(results[1][k], results[2][k], 0)
    end
  end)

  it("attention and its gradients take far less memory than the scores would", function()
    local peak = suite.output_of([[
      local lumat = require "lumat"
      lumat.set_threads(1)
      local x = lumat.ones(1024, 2, { dtype = "float", device = "cpu" })
      lumat.grad(function() return lumat.attention(x, x, x, { causal = true }):allsum() end, { x })
      print(lumat.memory("cpu").peak)
    ]])
    assert.is_true(tonumber(peak) < 4 * 1024 ^ 2 / 5)
  end)

  it("a recorded call has one result, and keeps its lengths through a scope", function()
    local x = lumat.arange(1, 6, CPU_DOUBLES):reshape(3, 2) / 6
    local function gradient(afterwards)
      local _, grads = lumat.grad(function()
        local opts = { lengths = { 1, 2 } }
        local y = lumat.scope(function()
          local results = { lumat.attention(x:rope(opts), x, x, opts) }
          assert.equal(1, #results)
          return results[1]
        end)
        opts.lengths[1], opts.lengths[2] = unpack(afterwards)
        return y:allsum()
      end, { x })
      return grads[1]
    end
    assert_close(gradient { 1, 2 }, gradient { 2, 1 }, 0)
  end)

  it("attention names the values that do not fit, and leaves out as it was", function()
    local out, q, k = ones(4, 6), ones(4, 6), ones(5, 6)
    -- stylua: ignore
    for message, arguments in pairs {
      ["heads = 4 does not divide the 6 columns of q"] = { q, q, q, { heads = 4 } },
      ["kv_heads = 2 does not divide heads = 3"] = { q, q, q, { heads = 3, kv_heads = 2 } },
      ["kv_heads = 2 does not divide the 3 columns of v"] = { q, q, ones(4, 3), { heads = 2 } },
      ["k must have 2 columns, got 6"] = { q, q, q, { heads = 3, kv_heads = 1 } },
      ["k is 5x6 and v is 4x6"] = { q, k, q },
      ["lengths add up to 3, but there are 4 rows"] = { q, q, q, { lengths = { 1, 2 } } },
      ["which default to lengths, add up to 4, but there are 5"] = { q, k, k, { lengths = { 4 } } },
      ["the same sequences, got 1 and 2"] = { q, k, k, { key_lengths = { 2, 3 } } },
      ["each entry of lengths"] = { q, q, q, { lengths = { 5, -1 } } },
      ["heads must be"] = { q, q, q, { heads = 0 } },
      ["scale must be finite, got nan"] = { q, q, q, { scale = NAN } },
      ["q and k have no columns"] = { ones(4, 0), ones(4, 0), q },
      ["window must be"] = { q, q, q, { window = 0 } },
      ["dropout must be from 0 and below 1, got 1"] = { q, q, q, { dropout = 1 } },
      ["odd number of columns, got 1x2"] = { q, q, q, { bias = ones(1, 2) } },
      ["each of the 2 heads"] = { q, q, q, { heads = 2, bias = ones(1, 3) } },
      ["needs as many key_lengths"] = { q, k, k, { key_starts = { 1 } } },
      ["has 3 keys from row 4 on, but k has the rows 1 to 5"] =
        { q, k, k, { key_lengths = { 3 }, key_starts = { 4 } } },
      ["dtypes differ"] = { q, q, q:to { dtype = "float" } },
    } do
      suite.assert_fails(function() out:attention(unpack(arguments)) end, message)
    end
    suite.assert_matrix(1, out)
  end)

  it("attention refuses what would lose a gradient", function()
    local x, bias = ones(4, 2):to { dtype = "float" }, ones(1, 3):to { dtype = "float" }
    local shared, halves = { lengths = { 2, 2 }, key_starts = { 2, 1 } }, x:to { dtype = "half" }
    -- stylua: ignore
    for message, f in pairs {
      ["share row 2 of k"] = function() lumat.attention(x, x, x, shared) end,
      ["k and v in half have no gradient"] = function() lumat.attention(x, halves, halves) end,
      ["would lose its gradient"] = function() x:create():attention(x, x, x, { bias = bias }) end,
    } do
      suite.assert_fails(function() lumat.grad(f, { bias }) end, message)
    end
  end)

  it("rope and rms_norm name the values that do not fit", function()
    local x = ones(4, 6)
    -- stylua: ignore
    for message, opts in pairs {
      ["heads = 4 does not divide the 6 columns"] = { heads = 4 },
      ["even size, but 6 columns with heads = 2 give 3"] = { heads = 2 },
      ["lengths add up to 5, but there are 4 rows"] = { lengths = { 5 } },
      ["first must be"] = { first = 0 },
      ["each entry of first must be"] = { first = { 0 } },
      ["first has 2 positions, but there are 1 sequences"] = { first = { 1, 2 } },
      ["base must be finite and above 0, got -1"] = { base = -1 },
      ["a head of 6 needs 3 frequencies, got 1"] = { frequencies = { 1 } },
      ["frequencies must be finite, got nan"] = { frequencies = { 1, NAN, 1 } },
      ["either base or frequencies"] = { base = 2, frequencies = { 1, 1, 1 } },
    } do
      suite.assert_fails(function() x:rope(x, opts) end, message)
    end
    suite.assert_fails(function()
      x:rms_norm(x, ones(1, 5))
    end, "gain must be that or 1x6, got 1x5")
    suite.assert_fails(function()
      x:rms_norm(x, x, -1)
    end, "eps must be 0 or more, got -1")
    suite.assert_matrix(1, x)
  end)
end)
