--- What a model is called on Hugging Face's hub: OWNER/NAME[/FILE.gguf][@REVISION].
local folder_update = require "lumat.models.loading.folder_update"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"

local names = {}

---@class lumat.HubName
---@field repository string OWNER/NAME
---@field file? string a GGUF file within it
---@field revision string a branch, a tag or a commit

--- The models that the manual names need no owner.
local OWNERS = {
  ["all-MiniLM-L6-v2"] = "sentence-transformers",
  ["ms-marco-MiniLM-L6-v2"] = "cross-encoder",
  ["gpt2"] = "openai-community",
  ["SmolLM2-135M-Instruct"] = "HuggingFaceTB",
  ["whisper-tiny"] = "openai",
  ["resnet18.a1_in1k"] = "timm",
}

--- Whether a path stays within its folder, and is safe in a URL and in a shell.
---@param path any
---@return boolean
function names.is_plain_path(path)
  return folder_update.is_within(path) and not path:find("[^A-Za-z0-9_./+-]")
end

---@param text any
---@return boolean
function names.is_commit(text)
  return type(text) == "string" and #text == 40 and not text:find("[^0-9a-f]")
end

---@param text string
---@return lumat.HubName? name unless the text cannot be one
function names.parse(text)
  local path, revision = text:match("^([^@]*)@(.*)$")
  path, revision = path or text, revision or "main"
  path = OWNERS[path] and OWNERS[path] .. "/" .. path or path
  local repository, rest = path:match("^([%w_][^/]*/[%w_][^/]*)(.*)$")
  local is_plain = names.is_plain_path(path) and names.is_plain_path(revision)
  -- The cache puts "--" in place of the slash, so the hub allows it in no name.
  if repository and is_plain and not repository:find("%-%-") then
    local name = { repository = repository, revision = revision, file = rest:match("^/(.*)") }
    return (rest == "" or tensor_file.names_gguf(rest)) and name or nil
  end
end

---@param name lumat.HubName
---@return string
function names.format(name)
  return name.repository
    .. (name.file and "/" .. name.file or "")
    .. (name.revision ~= "main" and "@" .. name.revision or "")
end

return names
