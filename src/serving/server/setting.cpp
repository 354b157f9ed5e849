#include "serving/server/setting.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "base/fail.h"
#include "base/file.h"

namespace turnout::serving {

namespace fs = std::filesystem;

struct Setting::Node {
  YAML::Node yaml;
};

Setting::Setting(fs::path file, const Node& node, std::string name, int line)
    : file_(std::move(file)),
      node_(std::make_shared<const Node>(node)),
      name_(std::move(name)),
      line_(std::max(line, 0) + 1) {}

Setting Setting::in_file(const fs::path& file) {
  try {
    const std::vector<YAML::Node> documents = YAML::LoadAll(read_file(file));
    if (documents.size() > 1) throw YAML::Exception(documents[1].Mark(), "a second document starts here");
    const YAML::Node root = documents.empty() ? YAML::Node() : documents[0];
    return {file, {root}, "the configuration", root.Mark().line};
  } catch (const YAML::Exception& error) {
    fail("{}:{}: cannot be read as YAML: {}", printable(file.string()), error.mark.line + 1,
         printable(error.msg));
  }
}

void Setting::refuse(std::string_view fault) const {
  fail("{}:{}: {} {}", printable(file_.string()), line_, name_, fault);
}

void Setting::each_field(const std::function<void(const std::string&, const Setting&)>& read) const {
  if (node_->yaml.IsNull()) return;
  if (!node_->yaml.IsMap()) refuse("must be lines of `name: value`");
  std::set<std::string> seen;
  for (const auto& pair : node_->yaml) {
    const std::string& name = pair.first.Scalar();
    const Setting field(file_, {pair.second}, fmt::format("'{}'", excerpt(name)), pair.first.Mark().line);
    if (!seen.insert(name).second) field.refuse("is given twice");
    read(name, field);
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
  if (!node_->yaml.IsSequence()) return read(*this);
  for (const auto& item : node_->yaml) read(Setting(file_, {item}, "an item of " + name_, item.Mark().line));
}

bool Setting::is_text() const {
  return node_->yaml.IsScalar();
}

std::string Setting::text() const {
  if (!is_text() || node_->yaml.Scalar().empty()) refuse("needs one value");
  return node_->yaml.Scalar();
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

std::size_t Setting::count(std::size_t least) const {
  constexpr std::size_t kMaxCount = 1'000'000'000;
  return number(least, kMaxCount);
}

std::chrono::milliseconds Setting::seconds(double least) const {
  return std::chrono::milliseconds(std::llround(std::ceil(1000 * number(least, 86400.0))));
}

}  // namespace turnout::serving
