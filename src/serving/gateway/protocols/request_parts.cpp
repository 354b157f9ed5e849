// Collects the parts of a request's body that are screened.
#include <span>

#include "base/utf8.h"
#include "serving/gateway/protocols/json_walk.h"
#include "serving/gateway/settings.h"
#include "serving/screen/decoding.h"

namespace turnout::serving::gateway {
namespace {

using screen::Check;
using screen::Part;

constexpr std::size_t kMaxParts = 65'536;
constexpr std::size_t kMaxPlaceBytes = 120;

constexpr std::size_t kMaxSeals = 4;  // of one object

bool is_ciphertext(std::string_view text) {
  return text.size() >= screen::kMinFileBytes && is_one_ascii_word(text) && !text.starts_with("data:") &&
         !screen::decoded_text(text);
}

class Collector {
 public:
  explicit Collector(const Vocabulary& names) : names_(names) {}

  std::vector<Part> collect(simdjson::ondemand::object body) {
    each_field(body, [&](std::string_view name, Value& value) {
      const bool has_turns = is_among(name, names_.turns);
      Scope scope{.has_media = has_turns || is_among(name, names_.templates)};
      if (has_turns || is_among(name, names_.instructions)) scope.kind = Part::Kind::kMessage;
      if (is_among(name, names_.definitions)) scope.kind = Part::Kind::kDefinition;
      scope.is_in_turn = has_turns;
      scope.has_tokens = is_among(name, names_.tokenized);
      place_ = is_among(name, names_.words) ? name : "*";
      add_word(name);
      const auto walk_item = [&](Value& item) {
        walk(item, name, scope);
        end_item(scope);
      };
      is(value, Type::array) ? each_item(value, walk_item) : walk_item(value);
      end_item(scope);
    });
    if (is_too_long_) parts_.push_back({.place = "body", .unread = Check::kTooLong});
    return std::move(parts_);
  }

 private:
  struct Scope {
    Part::Kind kind = Part::Kind::kData;
    bool has_media = false;  // a `type` here is that of a part of a turn, and not of a schema
    bool is_in_turn = false;
    bool has_tokens = false;       // a number here is a token's id
    std::optional<Check> media{};  // what the field that this is in holds
    int depth = 0;
  };

  // Keys, numbers and lone words mean little one by one, so those of an item are read as one text.
  void add_word(std::string_view word) {
    if (word.empty() || is_among(word, names_.words) || !take_bytes(word.size() + 1)) return;
    words_.append(word).append("\n");
  }

  void end_item(const Scope& scope) {
    const Part::Kind kind = scope.kind == Part::Kind::kDefinition ? scope.kind : Part::Kind::kData;
    if (!words_.empty()) parts_.push_back({place_, std::exchange(words_, {}), kind});
  }

  bool take_bytes(std::size_t bytes) {
    const bool fits = bytes_ + bytes <= kMaxReadBytes && parts_.size() < kMaxParts;
    is_too_long_ = is_too_long_ || !fits;
    bytes_ += fits ? bytes : 0;
    return fits;
  }

  void add_text(std::string_view text, Part::Kind kind) {
    if (take_bytes(text.size())) return parts_.push_back({place_, std::string(text), kind});
    // Where a request may be too long, it is still read as far as it can be.
    const std::size_t half = std::min<std::size_t>((kMaxReadBytes - bytes_) / 4, 16 << 10);
    for (const std::string_view end : {utf8_prefix(text, half), utf8_suffix(text, half)}) {
      if (!end.empty() && take_bytes(end.size()))
        parts_.push_back({place_, std::string(end), Part::Kind::kData});
    }
  }

  // Unlike a text, unreadable content is noted even past the limit, once for each kind.
  void add_unread(Check check) {
    if (take_bytes(0) || !std::exchange(is_noted_late_[check == Check::kImages ? 1 : 0], true))
      parts_.push_back({.place = place_, .unread = check});
  }

  template <typename Step>
  void at(std::string_view step, const Step& visit) {
    const std::size_t size = place_.size();
    if (size < kMaxPlaceBytes) place_ += step;
    visit();
    place_.resize(size);
  }

  template <typename Visit>
  void each_item(Value& list, const Visit& visit) {
    std::size_t index = 0;
    for (Value item : list.get_array()) at("[" + std::to_string(index++) + "]", [&] { visit(item); });
  }

  void walk(Value& value, std::string_view key, Scope scope) {
    check_depth(++scope.depth);
    if (is(value, Type::array)) return each_item(value, [&](Value& item) { walk(item, key, scope); });
    if (is(value, Type::object)) return walk_object(value, scope);
    if (is(value, Type::string)) return take(value.get_string(), key, scope);
    // The token is taken as it was written, since simdjson has not checked that it is a number.
    const std::string_view token = trim(value.raw_json_token());
    const bool is_short = token.size() < 8;
    // Only the model's own tokenizer could read a text that is given as ids.
    if (scope.has_tokens && is_short && is(value, Type::number)) {
      if (!std::exchange(has_tokens_, true)) add_unread(Check::kMedia);
      return;
    }
    const bool is_setting = scope.depth == 1 && is_short;
    if (token != "true" && token != "false" && token != "null" && !is_setting) add_word(token);
  }

  void walk_object(Value& object, const Scope& scope) {
    const std::size_t first = parts_.size();
    const std::size_t files_before = files_read_;
    std::optional<Check> media;
    bool is_file = false;
    bool is_result = false;
    std::string_view type;
    // The type says what these are, and may come after them.
    std::vector<std::pair<std::string_view, std::string_view>> later;
    each_field(object.get_object(), [&](std::string_view name, Value& value) {
      add_word(name);
      Scope inner = scope;
      inner.has_tokens = false;
      inner.has_media = scope.has_media && !is_among(name, names_.schemas);
      if (scope.has_media && is_among(name, kImageFields)) inner.media = Check::kImages;
      if (scope.has_media && is_among(name, names_.media) && !inner.media) inner.media = Check::kMedia;
      if (scope.kind == Part::Kind::kMessage && name != "content" && name != "text")
        inner.kind = Part::Kind::kData;
      if (scope.has_media && name == "tools") inner.kind = Part::Kind::kDefinition;
      at(is_among(name, names_.words) ? "." + std::string(name) : ".*", [&] {
        const bool may_be_seal =
            (name == "data" || is_among(name, names_.sealed)) && !inner.media && later.size() < kMaxSeals;
        const bool is_read_here = name == "type" || name == "role" || may_be_seal;
        if (!scope.has_media || !is_read_here || !is(value, Type::string)) return walk(value, name, inner);
        const std::string_view word = value.get_string();
        if (may_be_seal) return void(later.emplace_back(name, word));
        take(word, name, {});
        if (name == "type") type = word;
        if (!media && name == "type") media = media_of(word);
        is_file = is_file || word.ends_with("file") || word == "document";
        is_result = is_result || word == "tool" || word == "function" || word == "tool_result";
      });
    });
    for (const auto& member : later) {
      const auto [name, text] = member;
      if (scope.is_in_turn && is_seal(type, name) && is_ciphertext(text)) continue;
      at(is_among(name, names_.words) ? "." + std::string(name) : ".*",
         [&] { take(member.second, is_thought(type) ? "" : member.first, {.has_media = true}); });
    }
    if (!media && !is_file && !is_result) return;
    // The parts are corrected afterwards, since the type may be the last field.
    bool has_unread = false;
    for (Part& part : std::span(parts_).subspan(first)) {
      if (is_result) part.kind = Part::Kind::kData;
      if (part.unread == Check::kMedia && media) part.unread = media;
      has_unread = has_unread || part.unread;
    }
    if (!has_unread && (media || (is_file && files_read_ == files_before)))
      add_unread(media.value_or(Check::kMedia));
  }

  void take(std::string_view text, std::string_view key, const Scope& scope) {
    if (text.empty()) return;
    const bool is_word = is_one_ascii_word(text);
    const bool is_long_word = is_word && text.size() >= screen::kMinFileBytes;
    if (scope.media) {
      if (parts_.empty() || parts_.back().unread != scope.media || parts_.back().place != place_)
        add_unread(*scope.media);
      if (is_long_word) return;
    } else if (scope.has_media &&
               (key == "file_data" || key == "data" || (key == "result" && is_long_word))) {
      return take_file(text, is_word);
    }
    is_word && !is_long_word && !is_among(key, names_.texts) ? add_word(text) : add_text(text, scope.kind);
  }

  void take_file(std::string_view data, bool is_word) {
    const std::optional<std::string> text = screen::decoded_text(data);
    if (!text && (is_word || data.starts_with("data:")))
      return add_unread(data.starts_with("data:image/") ? Check::kImages : Check::kMedia);
    ++files_read_;
    add_text(text ? *text : data, Part::Kind::kData);
  }

  const Vocabulary& names_;
  std::vector<Part> parts_;
  std::string place_;
  std::string words_;
  std::size_t bytes_ = 0;
  std::size_t files_read_ = 0;
  bool has_tokens_ = false;
  bool is_too_long_ = false;
  std::array<bool, 2> is_noted_late_{};
};

}  // namespace

std::vector<screen::Part> parts_of(simdjson::ondemand::object body, const Vocabulary& vocabulary) {
  return Collector(vocabulary).collect(body);
}

}  // namespace turnout::serving::gateway
