// Changes a JSON object in a few places, and keeps every other byte.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace turnout::serving::gateway {

struct Member {
  std::string name;
  std::size_t at;  // of its key's first quote
};

class JsonEdit {
 public:
  // `members` are all those at the top of `json`. Both outlive this.
  JsonEdit(std::string_view json, std::span<const Member> members) : json_(json), members_(members) {}

  // Takes out the element of an array, or the member of an object, that starts there.
  void cut(std::size_t at) { changes_[at] = std::nullopt; }
  // Applies a JSON merge patch (RFC 7386), in which null removes a member. Call it once.
  void merge(const nlohmann::json& patch);
  std::string result() const;

 private:
  std::size_t skip_space(std::size_t at) const;
  std::size_t end_of_value(std::size_t at) const;
  std::size_t value_after_key(std::size_t at) const;

  std::string_view json_;
  std::span<const Member> members_;
  std::map<std::size_t, std::optional<std::string>> changes_;  // what replaces the value there, or a cut
  std::string added_;                                          // members, each with a comma after it
};

}  // namespace turnout::serving::gateway
