--- Sends {"question": "..."} to the location whose description fits it best. The reranker is a
--- classifier of pairs, so it needs no training. router.conf uses a tuned classifier instead.
local gateway = require "gateway.models"
local http = require "gateway.http"

local ngx = require "ngx" --[[@as any]]

local ROUTES = {
  { "@billing", "Billing answers questions on invoices, payments, prices, charges and refunds." },
  { "@shipping", "Shipping tells where your order or parcel is, and when it will be delivered." },
  { "@support", "Support helps if the app crashes, shows an error, or you cannot log in." },
}

local choose = http.handler("POST", function()
  local question = http.optional(http.read_request(), "question", "string")
    or http.refuse("question", '"question" is missing')
  local entries = {}
  for k, route in ipairs(ROUTES) do
    entries[k] = { question, route[2] }
  end
  local classifier = gateway.get("reranker")
  local logits = http.with_clients_input(classifier.classify, classifier, entries)
  ngx.ctx.route = ROUTES[logits:col(logits:ncol()):trans():rowargmax():item()][1]
end)

return function()
  choose()
  return ngx.ctx.route and ngx.exec(ngx.ctx.route) or ngx.exit(ngx.HTTP_OK)
end
