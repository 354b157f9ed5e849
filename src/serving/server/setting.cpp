#include "serving/server/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "base/fail.h"
#include "base/file.h"
#include "data/syntax/encoding.h"

namespace turnout::serving {

namespace fs = std::filesystem;

Setting::Setting(fs::path file, std::shared_ptr<const data::Value> value, std::string name)
    : file_(std::move(file)), value_(std::move(value)), name_(std::move(name)) {}

Setting Setting::child(const data::Value& value, std::string name) const {
  return {file_, {value_, &value}, std::move(name)};
}

Setting Setting::in_file(const fs::path& file) {
  const std::string where = printable(file.string());
  std::string text = read_file(file);
  data::convert_to_utf8(text, where);
  std::vector<data::Value> documents = data::parse_yaml_documents(text, where);
  if (documents.size() > 1)
    fail("{}:{}: invalid YAML: a second document starts here", where, documents[1].line);
  if (documents.empty()) documents.push_back({.line = 1});
  return {file, std::make_shared<const data::Value>(std::move(documents[0])), "the configuration"};
}

void Setting::refuse(std::string_view fault) const {
  fail("{}:{}: {} {}", printable(file_.string()), value_->line, name_, fault);
}

void Setting::each_field(const std::function<void(const std::string&, const Setting&)>& read) const {
  if (value_->is_null()) return;
  if (!value_->is_map()) refuse("must be lines of `name: value`");
  std::set<std::string_view> seen;
  for (const data::Value& entry : value_->items) {
    const Setting field = child(entry, fmt::format("'{}'", excerpt(entry.key)));
    if (!seen.insert(entry.key).second) field.refuse("is given twice");
    read(entry.key, field);
  }
}

void Setting::fields(const Fields& known) const {
  each_field([&](const std::string& name, const Setting& field) {
    const auto found = std::ranges::find_if(known, [&](const auto& one) { return one.first == name; });
    if (found != known.end()) return found->second(field);
    std::string names;
    for (const auto& one : known) names.append(names.empty() ? "" : ", ").append(one.first);
    field.refuse("is not a setting; here there are " + names);
  });
}

void Setting::items(const Read& read) const {
  if (!value_->is_list()) return read(*this);
  for (const data::Value& item : value_->items) read(child(item, "an item of " + name_));
}

std::string Setting::text() const {
  if (!is_text() || value_->text.empty()) refuse("needs one value");
  return value_->text;
}

std::string Setting::variable() const {
  const char* value = std::getenv(text().c_str());
  // The name is not repeated, in case it is the secret put in the wrong place.
  if (value == nullptr) refuse("names a variable that is not set");
  return value;
}

fs::path Setting::existing_path() const {
  std::error_code error;
  if (!fs::exists(path(), error))
    refuse(fmt::format("names '{}', which is not there", printable(path().string())));
  return path();
}

std::size_t Setting::choice(const std::vector<std::string_view>& words) const {
  const auto found = std::ranges::find(words, text());
  if (found == words.end())
    refuse(fmt::format("must be {}, not '{}'", fmt::join(words, " or "), excerpt(text())));
  return found - words.begin();
}

// YAML also has True and TRUE.
bool Setting::flag() const {
  const std::string word = ascii_lowercase(text());
  if (word != "true" && word != "false")
    refuse(fmt::format("must be true or false, not '{}'", excerpt(text())));
  return word == "true";
}

std::size_t Setting::count(std::size_t min) const {
  constexpr std::size_t kMaxCount = 1'000'000'000;
  return number(min, kMaxCount);
}

std::chrono::milliseconds Setting::seconds(double min) const {
  return std::chrono::milliseconds(std::llround(std::ceil(1000 * number(min, 86400.0))));
}

}  // namespace turnout::serving
