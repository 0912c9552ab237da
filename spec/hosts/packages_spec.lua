-- What the scripts ask of apt. Its commands are mocks that print their arguments.
local Folder = require "spec.support.folder"
local suite = require "spec.support.suite"

suite.on_cpu("install_packages", function()
  local folder = Folder.new()

  -- `installed` is a shell pattern for the packages that the machine has.
  local function output_with(installed, install_status)
    local mocks = {
      ["dpkg-query"] = ("case $4 in %s) echo install ok installed ;; esac"):format(installed),
      ["apt-get"] = ('echo "apt-get $* " >&2; [ $1 = update ] || exit %d'):format(
        install_status or 0
      ),
      sudo = 'exec "$@"',
    }
    for name, code in pairs(mocks) do
      os.execute("chmod +x " .. folder:write(name, "#!/bin/sh\n" .. code))
    end
    local command =
      "PATH=%s:$PATH bash -c 'source scripts/common.sh; install_packages build; echo done'"
    local pipe = assert(io.popen(command:format(folder.root) .. " 2>&1"))
    local output = pipe:read("*a")
    pipe:close()
    return output
  end

  it("forbids apt to remove a package, and stops if apt refuses", function()
    local output = output_with("cmake", 100)
    assert.matches("apt%-get install [^\n]*%-%-no%-remove .* luajit ", output)
    suite.assert_contains(output, "apt-get install --simulate")
    assert.is_nil(output:find("done") or output:find("cmake"))
  end)

  it("takes luajit2 where its library is installed", function()
    local output = output_with("libluajit2-5.1-2")
    assert.matches("apt%-get install [^\n]* libluajit2%-5%.1%-dev luajit2 ", output)
    assert.is_nil(output:find("luajit[^2]"))
  end)

  it("does not call apt when nothing is missing", function()
    assert.equal("done\n", output_with("*"))
  end)
end)
