#pragma once

#include <string>
#include <string_view>

namespace turnout::serving::gateway {

// Stars a key out of bytes that come in parts, also where its characters are escaped as JSON, URLs or HTML
// escape them, or are UTF-16 or UTF-32. The key outlives it, and may be empty.
class KeyMask {
 public:
  explicit KeyMask(std::string_view key) : key_(key) {}

  // Returns the part, masked. If it ends with the start of the key and is not the last, that end is held back
  // until the next part.
  std::string pass(std::string part, bool is_last);

 private:
  std::string_view key_;
  std::string held_;
};

bool shows_key(const std::string& text, std::string_view key);

}  // namespace turnout::serving::gateway
