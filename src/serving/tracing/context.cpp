#include "serving/tracing/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/number.h"
#include "base/utf8.h"

namespace turnout::serving::tracing {
namespace {

constexpr std::string_view kHeaderSpace = " \t";

// Reads lower-case hexadecimal, and the dash after it unless the text ends there.
bool take_field(std::string_view& text, std::span<std::uint8_t> bytes) {
  const std::string_view digits = text.substr(0, text.find('-'));
  if (digits.size() != 2 * bytes.size() || digits.find_first_not_of("0123456789abcdef") != std::string::npos)
    return false;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = to_number<std::uint8_t>(digits.substr(2 * i, 2), 16).value_or(0);
  text.remove_prefix(std::min(digits.size() + 1, text.size()));
  return true;
}

Context read_traceparent(std::string_view text) {
  constexpr std::size_t kBytesOfVersion0 = 55;
  const bool is_longer = text.size() > kBytesOfVersion0;
  // A header that was sent twice has been joined with a comma.
  if (text.find(',') != std::string_view::npos) return {};
  Context context{.is_remote = true};
  std::uint8_t version = 0;
  const bool is_read = take_field(text, {&version, 1}) && take_field(text, context.trace_id) &&
                       take_field(text, context.span_id) && take_field(text, {&context.flags, 1});
  // Later versions may add fields.
  if (!is_read || version == 0xFF || (version == 0 && is_longer) || !context.is_valid()) return {};
  context.flags &= Context::kSampled | Context::kRandomTraceId;
  return context;
}

bool is_member(std::string_view key, std::string_view value) {
  constexpr std::size_t kMaxBytes = 256;
  const auto is_plain = [](char c) { return is_ascii_lower(c) || is_ascii_digit(c); };
  const auto is_of_key = [&](char c) {
    return is_plain(c) || std::string_view("_-*/@").find(c) != std::string_view::npos;
  };
  const auto is_of_value = [](unsigned char c) { return c >= ' ' && c <= '~' && c != '='; };
  return !key.empty() && key.size() <= kMaxBytes && is_plain(key[0]) && std::ranges::all_of(key, is_of_key) &&
         !value.empty() && value.size() <= kMaxBytes && std::ranges::all_of(value, is_of_value);
}

std::string read_tracestate(std::string_view text) {
  constexpr std::size_t kMaxMembers = 32;
  // The least that must be passed on. Every span keeps a copy.
  constexpr std::size_t kMaxBytes = 512;
  constexpr std::size_t kLongMember = 128;
  std::vector<std::string_view> members;
  std::set<std::string_view> keys;
  std::size_t bytes = 0;
  for (std::string_view member : split(text, ',')) {
    member = trim(member, kHeaderSpace);
    if (member.empty()) continue;
    const std::size_t mark = member.find('=');
    const std::string_view key = member.substr(0, mark);
    if (mark == std::string_view::npos || !is_member(key, member.substr(mark + 1))) return "";
    if (!keys.insert(key).second || keys.size() > kMaxMembers) return "";
    members.push_back(member);
    bytes += member.size() + 1;
  }
  // Long members go first, and then the last ones.
  for (const std::size_t longest_kept : {kLongMember, std::size_t{0}}) {
    for (std::size_t i = members.size(); i-- > 0 && bytes > kMaxBytes + 1;) {
      if (members[i].size() <= longest_kept) continue;
      bytes -= members[i].size() + 1;
      members.erase(members.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  return fmt::format("{}", fmt::join(members, ","));
}

}  // namespace

Context context_of(const std::map<std::string, std::string>& headers) {
  const auto parent = headers.find("traceparent");
  if (parent == headers.end()) return {};
  Context context = read_traceparent(trim(parent->second, kHeaderSpace));
  if (const auto state = headers.find("tracestate"); state != headers.end() && context.is_valid())
    context.tracestate = read_tracestate(state->second);
  return context;
}

std::string traceparent_of(const Context& context) {
  return fmt::format("00-{:02x}-{:02x}-{:02x}", fmt::join(context.trace_id, ""),
                     fmt::join(context.span_id, ""), context.flags);
}

void propagate(const Context& context, HeaderLines& headers) {
  if (!context.is_valid()) return;
  std::erase_if(headers,
                [](const auto& line) { return line.first == "traceparent" || line.first == "tracestate"; });
  headers.emplace_back("traceparent", traceparent_of(context));
  if (!context.tracestate.empty()) headers.emplace_back("tracestate", context.tracestate);
}

}  // namespace turnout::serving::tracing
