#pragma once

#include <string>
#include <string_view>

namespace turnout::serving {

// One of the server's API keys.
struct Key {
  std::string name;
  std::string secret;
  bool is_admin = false;
};

// Compares in a time that depends only on the length of `given`.
inline bool is_same_secret(std::string_view given, std::string_view secret) {
  volatile std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

}  // namespace turnout::serving
