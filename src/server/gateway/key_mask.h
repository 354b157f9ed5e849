#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace turnout::server::gateway {

// Stars a key out of bytes that come in parts. The key outlives it, and may be empty.
class KeyMask {
 public:
  explicit KeyMask(std::string_view key) : key_(key) {}

  // Unless it is the last, a part that ends as the key begins keeps that end for the next.
  std::string pass(std::string part, bool is_last) {
    if (key_.empty()) return part;
    part.insert(0, std::exchange(held_, {}));
    for (std::size_t at = 0; (at = part.find(key_, at)) != std::string::npos; at += key_.size())
      part.replace(at, key_.size(), key_.size(), '*');
    std::size_t kept = is_last ? 0 : std::min(part.size(), key_.size() - 1);
    while (!part.ends_with(key_.substr(0, kept))) --kept;
    held_ = part.substr(part.size() - kept);
    part.resize(part.size() - kept);
    return part;
  }

 private:
  std::string_view key_;
  std::string held_;
};

}  // namespace turnout::server::gateway
