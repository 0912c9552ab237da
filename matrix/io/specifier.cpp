#include "matrix/io/specifier.h"

#include <algorithm>

namespace lumat::io {
namespace {

using Words = std::vector<std::string_view>;

bool has(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// The words before the colon, if ark or scp is among them.
Words prefix_of(std::string_view name) {
  const std::size_t colon = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz,");
  if (colon == name.npos || name[colon] != ':') return {};
  Words words;
  for (std::size_t start = 0; start < colon; start += words.back().size() + 1) {
    words.push_back(name.substr(start, name.find_first_of(",:", start) - start));
  }
  return has(words, "ark") || has(words, "scp") ? words : Words();
}

void check_options(const Words& prefix) {
  // After the first four come hints on order and buffering, which change no result.
  const Words known{"ark", "scp", "t",  "b",  "f",   "nf", "o",
                    "no",  "s",   "ns", "cs", "ncs", "np", "bg"};
  for (const std::string_view word : prefix) {
    if (word == "p") fail("the option p would skip bad entries, but lumat always reports them");
    if (!has(known, word)) fail("Kaldi's tables have no option ", excerpt(word));
  }
  if (has(prefix, "t") && has(prefix, "b")) fail("the options t and b exclude each other");
}

void refuse_command(std::string_view path) {
  if (!is_command(path)) return;
  const std::string_view command = trimmed(path, "| \t");
  fail("this is a pipe, and lumat never runs one; give ark:- and let the shell run it: ",
       trimmed(path).starts_with('|') ? join("... ark:- | ", command)
                                      : join(command, " | ... ark:-"));
}

Specifier with_prefix(const std::string& name, const Words& prefix) {
  check_options(prefix);
  Specifier result{name.substr(name.find(':') + 1), has(prefix, "ark") ? Format::ark : Format::scp};
  if (has(prefix, "t") || has(prefix, "b")) result.is_text = has(prefix, "t");
  if (has(prefix, "ark") && has(prefix, "scp")) {
    const std::size_t comma = result.path.find(',');
    if (comma == std::string::npos || name.find("scp") < name.find("ark")) {
      fail("an archive with its index is given as ark,scp:ARCHIVE,INDEX");
    }
    result.index_path = result.path.substr(comma + 1);
    result.path.resize(comma);
  }
  if (result.path.empty()) result.path += kStandardStream;
  return result;
}

Specifier parsed(const std::string& name, std::optional<Format> chosen, Access access) {
  if (const Words prefix = prefix_of(name); !prefix.empty()) {
    Specifier result = with_prefix(name, prefix);
    if (chosen && chosen != result.format) fail("the prefix and opts.format differ");
    refuse_command(result.path);
    if (access == Access::load) return result;
    if (result.format == Format::scp) {
      fail("an .scp holds no data; write an archive with it, as ark,scp:ARCHIVE,INDEX");
    }
    refuse_gzipped_name(result.path);
    return result;
  }
  if (!chosen || is_kaldi(*chosen)) refuse_command(name);
  if (name == kStandardStream) {
    if (chosen && !is_kaldi(*chosen)) fail("only Kaldi's formats go through standard streams");
    return {name, chosen.value_or(Format::ark)};
  }
  if (chosen) return {name, *chosen};
  return {name, access == Access::load ? format_to_load(name) : format_to_save(name)};
}

}  // namespace

bool names_kaldi_table(std::string_view name) {
  return name == kStandardStream || is_command(name) || !prefix_of(name).empty();
}

Specifier parse_specifier(const std::string& name, std::optional<Format> chosen, Access access) {
  Specifier result = at_place(name, [&] { return parsed(name, chosen, access); });
  const char* stream = access == Access::load ? "standard input" : "standard output";
  result.place = result.path == kStandardStream ? stream : result.path;
  return result;
}

}  // namespace lumat::io
