--- bin/lumat starts the script itself, and comes here only for the help.

---@type lumat.Command
return {
  summary = "Runs a script in LuaJIT, with lumat on its path.",
  details = "It takes LuaJIT's own options, such as -e CODE, and without a script it prompts.",
  define = function(command)
    command:argument("script", "The script, and then its arguments."):args("*")
  end,
}
