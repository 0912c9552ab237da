#include "matrix/binding/io/gguf_metadata.h"

#include <limits>

#include "matrix/binding/io/file_arguments.h"

namespace lumat::binding {
namespace {

using io::GgufValue;

// Beyond this, Lua's numbers skip some integers, so those are strings of digits.
constexpr Index kLargestExact = Index{1} << 53;

template <class T>
void push_item(const Call& call, const T& item) {
  if constexpr (std::is_same_v<T, GgufValue::Flag>) {
    call.push(item != GgufValue::Flag::no);
  } else if constexpr (std::is_integral_v<T>) {
    const bool is_exact =
        !std::cmp_less(item, -kLargestExact) && !std::cmp_greater(item, kLargestExact);
    is_exact ? call.push(item) : call.push(to_text(item));
  } else {
    call.push(item);
  }
}

template <class List>
void push_items(const Call& call, const List& items, bool is_list) {
  if (!is_list) return push_item(call, items[0]);
  lua_createtable(call.lua(), static_cast<int>(items.size()), 0);
  for (std::size_t k = 0; k < items.size(); ++k) {
    push_item(call, items[k]);
    lua_rawseti(call.lua(), -2, static_cast<int>(k + 1));
  }
}

void push_packed(const Call& call, const io::GgufStrings& strings) {
  lua_createtable(call.lua(), 0, 2);
  call.push(strings.packed(), strings.size());
  lua_setfield(call.lua(), -3, "count");
  lua_setfield(call.lua(), -2, "packed");
}

template <class T>
T integer_of(const Argument& item) {
  using Limits = std::numeric_limits<T>;
  if (sizeof(T) == 8 && item.type() == LUA_TSTRING) {
    T value{};
    const std::string_view digits = item.text();
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error == std::errc() && end == digits.end()) return value;
  }
  const auto most = static_cast<Index>(std::min<std::uint64_t>(Limits::max(), kLargestExact));
  return static_cast<T>(item.whole(std::max<Index>(Limits::min(), -kLargestExact), most));
}

template <class T>
T item_of(const Argument& item) {
  if constexpr (std::is_same_v<T, GgufValue::Flag>) {
    return static_cast<T>(item.boolean());
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return item.text();
  } else if constexpr (std::is_integral_v<T>) {
    return integer_of<T>(item);
  } else {
    const double number = item.number();
    if (std::isfinite(number) && std::abs(number) > std::numeric_limits<T>::max()) {
      item.reject("within the range of a float");
    }
    return static_cast<T>(number);
  }
}

// Calls visit(item) for a value that is no list, or else for each of its entries.
template <class Visit>
void for_each_item(const Call& call, const Argument& value, Visit visit) {
  if (value.type() != LUA_TTABLE) return visit(value);
  const Index count = value.list_length();
  for (int i = 1; i <= count; ++i) {
    lua_rawgeti(call.lua(), value.position(), i);
    visit(call.top("each entry"));
    lua_pop(call.lua(), 1);
  }
}

// The first of GGUF's usual types that holds the numbers exactly. Its lists are signed.
std::string_view number_type(const std::vector<double>& numbers, bool is_list) {
  const auto all = [&](auto fits) { return std::all_of(numbers.begin(), numbers.end(), fits); };
  const auto are_whole = [&](double least, double most) {
    return all([&](double x) { return x >= least && x <= most && x == std::trunc(x); });
  };
  if (!is_list && are_whole(0, UINT32_MAX)) return "uint32";
  if (are_whole(INT32_MIN, INT32_MAX)) return "int32";
  if (are_whole(-kLargestExact, kLargestExact)) return "int64";
  return all([](double x) { return std::isnan(x) || x == static_cast<float>(x); }) ? "float"
                                                                                   : "double";
}

std::string_view natural_type(const Call& call, const Argument& value) {
  std::vector<double> numbers;
  std::string_view other;
  for_each_item(call, value, [&](const Argument& item) {
    switch (item.type()) {
      case LUA_TNUMBER: numbers.push_back(item.number()); break;
      case LUA_TBOOLEAN: other = "bool"; break;
      case LUA_TSTRING: other = "string"; break;
      default: item.reject("a number, a boolean or a string");
    }
  });
  return other.empty() ? number_type(numbers, value.type() == LUA_TTABLE) : other;
}

using TypeNames = std::map<std::string, std::string_view>;

TypeNames type_names_of(const Call& call, const Argument& types) {
  if (!types.given()) return {};
  return read_map(call, types, "types", [](const Argument& name) {
    return GgufValue::kTypeNames[name.choice(GgufValue::kTypeNames)];
  });
}

GgufValue value_of(const Call& call, const Argument& value, std::string_view type_name) {
  const auto& names = GgufValue::kTypeNames;
  const auto type = std::find(names.begin(), names.end(), type_name) - names.begin();
  GgufValue result{GgufValue::no_items(type), value.type() == LUA_TTABLE};
  const auto fill = [&]<class List>(List& items) {
    using T = typename List::value_type;
    for_each_item(call, value, [&](const Argument& item) { items.push_back(item_of<T>(item)); });
  };
  io::at_place(join("as ", type_name), [&] { std::visit(fill, result.items); });
  return result;
}

}  // namespace

int push_gguf_metadata(const Call& call, const io::GgufMetadata& metadata,
                       std::span<const std::string> packed_keys) {
  lua_State* lua = call.lua();
  TypeNames types;
  lua_createtable(lua, 0, static_cast<int>(metadata.size()));
  for (const auto& pair : metadata) {
    const GgufValue& value = pair.second;
    call.push(pair.first);
    const auto* strings = std::get_if<io::GgufStrings>(&value.items);
    if (strings != nullptr && value.is_list && std::ranges::count(packed_keys, pair.first) > 0) {
      push_packed(call, *strings);
    } else {
      std::visit([&](const auto& items) { push_items(call, items, value.is_list); }, value.items);
    }
    lua_rawset(lua, -3);
    types[pair.first] = value.type_name();
  }
  lua_createtable(lua, 0, 1);
  push_table(call, types);
  lua_setfield(lua, -2, "types");
  lua_setmetatable(lua, -2);
  return 1;
}

io::GgufMetadata read_gguf_metadata(const Call& call, const Argument& table,
                                    const Argument& types) {
  const TypeNames chosen = type_names_of(call, types);
  TypeNames all = chosen;
  io::GgufMetadata metadata;
  if (table.given()) {
    if (luaL_getmetafield(call.lua(), table.position(), "types") != 0) {
      all.merge(type_names_of(call, call.top("the types that metadata remembers")));
    }
    for_each_named(call, table, "metadata", [&](const std::string& key) {
      const Argument value = call.top("the value");
      metadata[key] = io::at_place(io::key_place(key), [&] {
        return value_of(call, value, all.contains(key) ? all[key] : natural_type(call, value));
      });
    });
  }
  for (const auto& [key, name] : chosen) {
    if (!metadata.contains(key)) fail("types has ", io::excerpt(key), ", but metadata does not");
  }
  return metadata;
}

}  // namespace lumat::binding
