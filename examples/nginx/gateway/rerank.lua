--- /v1/rerank, in the form that Cohere, Jina and vLLM share: a "query", its "documents", and
--- optionally "top_n" and "return_documents".
local gateway = require "gateway.models"
local http = require "gateway.http"
local json = require "lumat.json"

---@param request table
---@return string[]
local function documents_of(request)
  local texts = {}
  for k, document in ipairs(type(request.documents) == "table" and request.documents or {}) do
    texts[k] = type(document) == "table" and document.text or document
  end
  return http.texts("documents", texts)
end

return http.handler("POST", function()
  local request = http.read_request()
  local query = http.optional(request, "query", "string")
    or http.refuse("query", '"query" is missing')
  local documents, entries = documents_of(request), {}
  local count = http.optional(request, "top_n", "number") or #documents
  if count < 1 or count % 1 ~= 0 then
    http.refuse("top_n", '"top_n" must be a whole number from 1')
  end
  for k, document in ipairs(documents) do
    entries[k] = { query, document }
  end
  local reranker, name = gateway.get("reranker")
  local logits = http.with_clients_input(reranker.classify, reranker, entries)
  local scores = logits:ncol() == 1 and logits:sigmoid() or logits:softmax():col(logits:ncol())
  local best, places = scores:trans():rowtopk(math.min(count, #documents))
  local results = {}
  for k, place in ipairs(places:totable()[1]) do
    local document = request.return_documents and { text = documents[place] } or nil
    results[k] = { index = place - 1, relevance_score = best:get(1, k), document = document }
  end
  local usage = { total_tokens = reranker:count_tokens(entries) }
  http.send(json.encode { model = name, results = results, usage = usage })
end)
