#include "inference/tokenizer/json_view.h"

#include "base/fail.h"
#include "base/number.h"
#include "base/utf8.h"

namespace turnout::inference {

void JsonView::expect(bool holds, const char* what) const {
  if (!holds) reject(fmt::format("expected {}", what));
}

bool JsonView::boolean() const {
  expect(node().kind == Kind::kTrue || node().kind == Kind::kFalse, "true or false");
  return node().kind == Kind::kTrue;
}

std::string_view JsonView::string() const {
  expect(node().kind == Kind::kString, "a string");
  return scalar();
}

std::string_view JsonView::number_text() const {
  expect(node().kind == Kind::kNumber, "a number");
  return scalar();
}

std::uint32_t JsonView::integer_below(std::uint32_t bound) const {
  const std::string_view text = number_text();
  const std::uint32_t value = to_number<std::uint32_t>(text).value_or(bound);
  if (value >= bound) {
    reject(fmt::format("expected a whole number below {}, found {}", bound, excerpt(text)));
  }
  return value;
}

std::size_t JsonView::size() const {
  expect(node().kind >= Kind::kArray, "an array or an object");
  return node().size;
}

JsonView JsonView::of_pair(int which) const {
  expect(is_array() && node().size == 2, "an array of two");
  return which == 0 ? inside() : inside().after();
}

std::optional<JsonView> JsonView::find(std::string_view key) const {
  std::optional<JsonView> found;
  each_member([&](std::string_view name, JsonView value) {
    if (name == key && value.node().kind != Kind::kNull) found = value;
  });
  return found;
}

JsonView JsonView::at(std::string_view key) const {
  const std::optional<JsonView> found = find(key);
  if (!found) reject(fmt::format("'{}' is missing", excerpt(key)));
  return *found;
}

bool JsonView::flag(std::string_view key, bool fallback) const {
  const std::optional<JsonView> found = find(key);
  return found ? found->boolean() : fallback;
}

std::string JsonView::location() const {
  std::string path;
  for (JsonView step = document_->root(); step.index_ < index_;) {
    const bool in_array = step.is_array();
    JsonView previous = step;
    std::size_t skipped = 0;
    for (step = step.inside(); step.after().index_ <= index_; ++skipped) {
      previous = step;
      step = step.after();
    }
    path += in_array ? fmt::format("[{}]", skipped) : (path.empty() ? "" : ".") + excerpt(previous.string());
  }
  return path.empty() ? document_->where_ : document_->where_ + ": " + path;
}

void JsonView::reject(std::string_view problem) const {
  fail("{}: {}; download or export the tokenizer again", location(), problem);
}

void JsonView::refuse(std::string_view feature) const {
  fail("{}: {} is not supported; choose a model that docs/models.md covers", location(), feature);
}

void JsonView::refuse() const {
  refuse(fmt::format("'{}'", excerpt(string())));
}

}  // namespace turnout::inference
