#pragma once

#include <string>
#include <string_view>

namespace turnout::inline base {

// A SHA-256 that is given its bytes in turn, and that another process can carry on with.
class Sha256 {
 public:
  // `state` is what state() gave; with none it starts anew.
  explicit Sha256(std::string_view state = {}) : state_(state) {}

  void add(std::string_view bytes);
  // Of the bytes so far, in lower case.
  std::string hex() const;
  const std::string& state() const { return state_; }

 private:
  std::string state_;
};

}  // namespace turnout::inline base
