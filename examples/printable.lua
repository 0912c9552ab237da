--- Text from a file or a model, without the codes that would control a terminal.
local valid_utf8 = require("lumat.tokenizer").valid_utf8

---@param text string
---@return string
return function(text)
  return (
    valid_utf8(text):gsub("[%z\1-\8\11-\31\127]", "\u{FFFD}"):gsub("\xC2[\x80-\x9F]", "\u{FFFD}")
  )
end
