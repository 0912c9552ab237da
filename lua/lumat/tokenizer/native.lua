--- The native module for text. Only it needs PCRE2 and utf8proc.
local is_loaded, native = pcall(require, "lumat.text")
if not is_loaded then
  error(
    "lumat.tokenizer needs PCRE2 and utf8proc (on Debian 12: apt-get install libpcre2-8-0 "
      .. "libutf8proc2): "
      .. native,
    0
  )
end
return native
