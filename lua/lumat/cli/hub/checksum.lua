--- The hub's checksums: SHA-256 for a large file, and Git's SHA-1 for a small one.
local ffi = require "ffi"
local system = require "lumat.cli.system"

ffi.cdef [[
  void* EVP_MD_CTX_new(void);
  void EVP_MD_CTX_free(void* context);
  const void* EVP_sha1(void);
  const void* EVP_sha256(void);
  int EVP_DigestInit(void* context, const void* method);
  int EVP_DigestUpdate(void* context, const void* bytes, size_t count);
  int EVP_DigestFinal(void* context, char* digest, unsigned* count);
]]

local crypto = system.library("libcrypto.so.3", "libssl3")

local METHODS, BYTES_AT_ONCE = { [40] = "EVP_sha1", [64] = "EVP_sha256" }, 2 ^ 20

--- Whether the file at the path is the hub's. A mirror's tag may be no checksum, and then the size
--- decides.
---@param path string
---@param expected lumat.HubFile
---@return boolean
return function(path, expected)
  local method = not expected.etag:find("%X") and METHODS[#expected.etag]
  if system.size(path) ~= expected.size or not method then
    return system.size(path) == expected.size
  end
  local context = ffi.gc(crypto.EVP_MD_CTX_new(), crypto.EVP_MD_CTX_free)
  local file, digest = assert(io.open(path, "rb")), ffi.new("char[32]")
  local piece = method == "EVP_sha1" and ("blob %d"):format(expected.size) .. "\0" or ""
  crypto.EVP_DigestInit(context, crypto[method]())
  while piece do
    crypto.EVP_DigestUpdate(context, piece, #piece)
    piece = file:read(BYTES_AT_ONCE)
  end
  file:close()
  crypto.EVP_DigestFinal(context, digest, nil)
  local bytes = ffi.string(digest, #expected.etag / 2)
  return ("%02x"):rep(#bytes):format(bytes:byte(1, -1)) == expected.etag:lower()
end
