#include "serving/gateway/upstream/key_mask.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace turnout::serving::gateway {
namespace {

// The ways to write a byte: plain, escaped once, or twice as in an error that quotes another.
const std::vector<std::string>& spellings_of(unsigned char code) {
  static const auto table = [] {
    std::array<std::vector<std::string>, 256> all;
    for (int i = 0; i < 256; ++i) {
      const std::string plain(1, static_cast<char>(i));
      all[i] = {plain, fmt::format("&#{};", i)};
      for (const std::string& hex : {fmt::format("{:02x}", i), fmt::format("{:02X}", i)})
        all[i].insert(all[i].end(),
                      {"%" + hex, "%25" + hex, "\\u00" + hex, "\\\\u00" + hex, "&#x" + hex + ";"});
      if (i == '/' || i == '"' || i == '\\')
        all[i].insert(all[i].end(), {"\\" + plain, R"(\\)" + plain, R"(\\\)" + plain});
      std::ranges::sort(all[i]);
      all[i].erase(std::unique(all[i].begin(), all[i].end()), all[i].end());
    }
    return all;
  }();
  return table[code];
}

struct Match {
  std::size_t bytes = 0;  // 0: the text does not start with the key
  bool is_open = false;   // but it may, once more has come
};

// `at` is where the rest of the key is looked for.
Match match(std::string_view text, std::size_t at, std::string_view key) {
  constexpr int kMaxPadding = 3;
  if (key.empty()) return {at};
  for (int i = 0; at > 0 && i < kMaxPadding && at < text.size() && text[at] == '\0'; ++i) ++at;
  const std::string_view rest = text.substr(at);
  Match found;
  for (const std::string& spelling : spellings_of(key[0])) {
    if (!rest.starts_with(spelling)) {
      found.is_open = found.is_open || spelling.starts_with(rest);
      continue;
    }
    const Match further = match(text, at + spelling.size(), key.substr(1));
    if (further.bytes > 0) return further;
    found.is_open = found.is_open || further.is_open;
  }
  return found;
}

}  // namespace

std::string KeyMask::pass(std::string part, bool is_last) {
  if (key_.empty()) return part;
  part.insert(0, std::exchange(held_, {}));
  for (std::size_t at = 0; at < part.size(); ++at) {
    if (part[at] != key_[0] && part[at] != '\\' && part[at] != '%' && part[at] != '&') continue;
    const Match found = match(std::string_view(part).substr(at), 0, key_);
    for (std::size_t i = at; i < at + found.bytes; ++i) part[i] = part[i] == '\0' ? '\0' : '*';
    if (found.bytes > 0) at += found.bytes - 1;
    if (!found.is_open || is_last) continue;
    held_ = part.substr(at);
    part.resize(at);
  }
  return part;
}

bool shows_key(const std::string& text, std::string_view key) {
  return !key.empty() && KeyMask(key).pass(text, true) != text;
}

}  // namespace turnout::serving::gateway
