#pragma once

#include <string>
#include <string_view>

namespace turnout::inline base {

// An incremental SHA-256 whose state can be stored, so that another process can resume it.
class Sha256 {
 public:
  // `state` is what state() gave; with none it starts anew.
  explicit Sha256(std::string_view state = {}) : state_(state) {}

  void add(std::string_view bytes);
  // The digest of the bytes so far, in lower-case hexadecimal.
  std::string hex() const;
  const std::string& state() const { return state_; }

 private:
  std::string state_;
};

}  // namespace turnout::inline base
