// Slow to compile: include this from source files, and <nlohmann/json_fwd.hpp> from headers.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::inline base {

// The double that prints with the float's own digits: 0.1, where a cast gives 0.10000000149011612.
double shortest_double(float value);

template <typename T, typename = void>
struct JsonSerializer : nlohmann::adl_serializer<T> {};

template <>
struct JsonSerializer<float> : nlohmann::adl_serializer<float> {
  static void to_json(auto& json, float value) { json = shortest_double(value); }
};

template <typename T>
struct JsonSerializer<std::optional<T>> {
  static void to_json(auto& json, const std::optional<T>& value) {
    if (value) json = *value;
  }
};

// For reading. Its members are sorted by name.
using Json = nlohmann::json;

// For output. Members keep their order, a float keeps its short form, and an empty optional, NaN and infinity
// are written as null.
using OrderedJson = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t,
                                         std::uint64_t, double, std::allocator, JsonSerializer>;

// The array of `convert(item)` for each of `items`.
template <typename Items, typename Convert>
OrderedJson json_array(const Items& items, const Convert& convert) {
  OrderedJson array = OrderedJson::array();
  for (const auto& item : items) array.push_back(std::invoke(convert, item));
  return array;
}

// `convert(*value)`, or null if there is no value.
template <typename T, typename Convert>
OrderedJson json_or_null(const std::optional<T>& value, const Convert& convert) {
  return value ? OrderedJson(std::invoke(convert, *value)) : OrderedJson();
}

inline constexpr int kMaxJsonDepth = 64;

// Throws an Error that starts with `where` and gives the position of the fault. Half a surrogate pair is read
// as U+FFFD.
Json parse_json(std::string_view text, std::string_view where);
bool is_valid_json(std::string_view text);

// Compact, with invalid UTF-8 replaced by U+FFFD.
std::string dump_json(const Json& value);
std::string dump_json(const OrderedJson& value);

// The library's message without its "[json.exception...]" tag.
std::string describe(const Json::exception& error);

}  // namespace turnout::inline base
