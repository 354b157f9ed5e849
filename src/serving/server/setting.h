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
#include "data/syntax/value.h"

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
  // Reads a map whose names the user chooses.
  void each_field(const std::function<void(const std::string& name, const Setting&)>& read) const;
  // Reads a list. One value stands for a list of one.
  void items(const Read& read) const;

  bool is_text() const { return value_->is_scalar(); }
  std::string text() const;
  std::string json() const { return data::json_text(*value_); }
  std::string variable() const;  // the value of the environment variable that it names
  std::filesystem::path path() const { return file_.parent_path() / text(); }
  std::filesystem::path existing_path() const;
  std::size_t choice(const std::vector<std::string_view>& words) const;
  bool flag() const;
  std::size_t count(std::size_t min = 1) const;
  std::chrono::milliseconds seconds(double min) const;

  template <typename Number>
  Number number(Number min, Number max) const {
    const std::string digits = text();
    const std::optional<Number> value = to_number<Number>(digits);
    const bool is_in_range = value && *value >= min && *value <= max;  // false for "nan"
    if (!is_in_range) {
      refuse(fmt::format("must be a {}number from {} to {}, not '{}'",
                         std::is_integral_v<Number> ? "whole " : "", min, max, excerpt(digits)));
    }
    return *value;
  }

 private:
  Setting(std::filesystem::path file, std::shared_ptr<const data::Value> value, std::string name);
  Setting child(const data::Value& value, std::string name) const;

  std::filesystem::path file_;
  std::shared_ptr<const data::Value> value_;  // shares the whole document
  std::string name_;
};

}  // namespace turnout::serving
