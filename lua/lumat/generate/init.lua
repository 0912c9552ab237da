--- lumat.generate: the loop that writes one token after another, for any model with a cache.
return {
  Scheduler = require("lumat.generate.scheduler").new,
  Sequence = require("lumat.generate.sequence").new,
  processors = require "lumat.generate.processors",
  sampling = require "lumat.generate.sampling",
  step = require "lumat.generate.step",
}
