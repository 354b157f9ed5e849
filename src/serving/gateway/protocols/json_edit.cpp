// Offsets come from a parser that has checked the strings but not all the brackets, so nothing here trusts
// the text to be well formed.
#include "serving/gateway/protocols/json_edit.h"

#include <algorithm>

#include "base/escapes.h"
#include "base/json.h"

namespace turnout::serving::gateway {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

void drop_last_comma(std::string& text) {
  const std::size_t last = text.find_last_not_of(kJsonSpace);
  if (last != std::string::npos && text[last] == ',') text.resize(last);
}

}  // namespace

std::size_t JsonEdit::skip_space(std::size_t at) const {
  return std::min(json_.find_first_not_of(kJsonSpace, at), json_.size());
}

std::size_t JsonEdit::end_of_value(std::size_t at) const {
  if (at < json_.size() && std::string_view("\"[{").find(json_[at]) == std::string_view::npos)
    return std::min(json_.find_first_of(",]} \t\r\n", at), json_.size());
  bool is_in_string = false;
  for (std::size_t depth = 0; at < json_.size(); ++at) {
    const char c = json_[at];
    if (is_in_string) {
      at += c == '\\' ? 1 : 0;
      is_in_string = c != '"';
    } else {
      is_in_string = c == '"';
      depth += c == '[' || c == '{' ? 1 : 0;
      depth -= c == ']' || c == '}' ? 1 : 0;
    }
    if (depth == 0 && !is_in_string) return at + 1;
  }
  return json_.size();
}

// Returns `at` itself if no key starts there.
std::size_t JsonEdit::value_after_key(std::size_t at) const {
  if (!json_.substr(at).starts_with('"')) return at;
  const std::size_t colon = skip_space(end_of_value(at));
  return json_.substr(colon).starts_with(':') ? skip_space(colon + 1) : at;
}

void JsonEdit::merge(const Json& patch) {
  for (const auto& [name, change] : patch.items()) {
    const auto member = std::ranges::find(members_, name, &Member::name);
    if (change.is_null()) {
      if (member != members_.end()) cut(member->at);
      continue;
    }
    const std::size_t at = member == members_.end() ? json_.size() : value_after_key(member->at);
    // Its members keep their order, which matters in the schema of an output.
    OrderedJson value;
    if (change.is_object() && at < json_.size() && json_[at] == '{') {
      const auto is_shallow = [](int depth, auto /*event*/, const OrderedJson& /*parsed*/) {
        return depth <= kMaxJsonDepth;
      };
      std::string mended;
      value = OrderedJson::parse(without_lone_surrogates(json_.substr(at, end_of_value(at) - at), mended),
                                 is_shallow, false);
      if (value.is_discarded()) continue;  // the upstream will say what is wrong with it
    }
    value.merge_patch(OrderedJson::parse(dump_json(change)));
    if (member != members_.end()) {
      changes_[at] = dump_json(value);
    } else {
      added_.append(dump_json(Json(name))).append(":").append(dump_json(value)).append(",");
    }
  }
}

std::string JsonEdit::result() const {
  std::size_t copied = std::min(json_.find('{'), json_.size() - 1) + 1;
  std::string text;
  text.reserve(json_.size() + added_.size());
  text.append(json_.substr(0, copied)).append(added_);
  if (members_.empty()) drop_last_comma(text);
  for (const auto& [at, replacement] : changes_) {
    if (at < copied) continue;  // it is inside something that was cut
    text.append(json_.substr(copied, at - copied));
    copied = end_of_value(replacement ? at : value_after_key(at));
    if (replacement) {
      text += *replacement;
    } else if (const std::size_t next = skip_space(copied); json_.substr(next).starts_with(',')) {
      copied = next + 1;
    } else {
      drop_last_comma(text);
    }
  }
  return text.append(json_.substr(copied));
}

}  // namespace turnout::serving::gateway
