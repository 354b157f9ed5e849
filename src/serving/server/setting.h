#pragma once

#include <fmt/core.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/number.h"
#include "base/utf8.h"

namespace turnout::serving {

// A value in a YAML configuration, which knows where it stands. Whatever is wrong with it is an Error that
// names the line.
class Setting {
 public:
  using Read = std::function<void(const Setting&)>;
  using Fields = std::vector<std::pair<std::string_view, Read>>;

  static Setting in_file(const std::filesystem::path& file);

  [[noreturn]] void refuse(std::string_view fault) const;

  void fields(const Fields& known) const;
  // For names that the user chooses.
  void each_field(const std::function<void(const std::string& name, const Setting&)>& read) const;
  // One value stands for a list of one.
  void items(const Read& read) const;

  bool is_text() const;
  std::string text() const;
  std::string variable() const;  // the value of the environment variable that it names
  std::filesystem::path path() const { return file_.parent_path() / text(); }
  std::filesystem::path existing_path() const;
  std::size_t choice(const std::vector<std::string_view>& words) const;
  bool flag() const { return choice({"true", "false"}) == 0; }
  std::size_t count(std::size_t least = 1) const;
  std::chrono::milliseconds seconds(double least) const;

  template <typename Number>
  Number number(Number least, Number most) const {
    const std::string digits = text();
    const std::optional<Number> value = to_number<Number>(digits);
    const bool is_in_range = value && *value >= least && *value <= most;  // false for "nan"
    if (!is_in_range) {
      refuse(fmt::format("must be a {}number from {} to {}, not '{}'",
                         std::is_integral_v<Number> ? "whole " : "", least, most, excerpt(digits)));
    }
    return *value;
  }

 private:
  struct Node;

  Setting(std::filesystem::path file, const Node& node, std::string name, int line);

  std::filesystem::path file_;
  std::shared_ptr<const Node> node_;
  std::string name_;
  int line_;
};

}  // namespace turnout::serving
