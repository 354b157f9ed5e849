#include "serving/store/erasure.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/escapes.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/utf8.h"
#include "serving/store/normalized_text.h"
#include "serving/store/truncation.h"

namespace turnout::serving {
namespace {

// Rabin and Karp's hash of a window that moves along a text. Stores hold it. Since it could be solved for a
// short text, a digest keeps only enough of it to pass over most places.
class RollingHash {
 public:
  explicit RollingHash(std::string_view window) {
    for (const unsigned char byte : window) {
      sum_ = (sum_ + byte) * kBase;
      weight_ *= kBase;
    }
  }

  void move(unsigned char out, unsigned char in) { sum_ = (sum_ - out * weight_ + in) * kBase; }
  std::uint16_t value() const { return sum_ >> 48; }

 private:
  static constexpr std::uint64_t kBase = 0x9E3779B97F4A7C15;

  std::uint64_t sum_ = 0;
  std::uint64_t weight_ = 1;  // of the first byte
};

// Which tags are a harness's depends on the router, so this takes out every block that is closed.
std::string without_blocks(std::string_view text) {
  std::map<std::string_view, std::vector<std::size_t>> open;
  std::vector<std::pair<std::size_t, std::size_t>> blocks;  // the outermost so far
  for (std::size_t at = text.find('<'); at != std::string_view::npos; at = text.find('<', at + 1)) {
    const std::size_t end = text.find_first_of("<> \t\r\n", at + 1);
    if (end == std::string_view::npos) break;
    const std::string_view name = text.substr(at + 1, end - at - 1);
    if (!name.starts_with('/')) {
      open[name].push_back(at);
    } else if (const auto starts = open.find(name.substr(1));
               starts != open.end() && !starts->second.empty() && text[end] == '>') {
      const std::size_t start = starts->second.back();
      starts->second.pop_back();
      while (!blocks.empty() && blocks.back().first > start) blocks.pop_back();
      blocks.emplace_back(start, end + 1);
    }
  }
  std::string rest;
  std::size_t copied = 0;
  for (const auto& [start, end] : blocks) {
    if (start >= copied) rest.append(text.substr(copied, start - copied)) += '\n';
    copied = end;
  }
  return rest.append(text.substr(copied));
}

// Each of these takes its escape off the start of `text`, or leaves that as it is.
std::optional<std::uint32_t> take_hex(std::string_view& text, std::string_view mark, std::size_t digits) {
  const std::optional<std::uint32_t> value = hex_escape(text, mark, digits);
  if (value) text.remove_prefix(mark.size() + digits);
  return value;
}

bool take_backslashes(std::string_view& text) {
  const std::size_t count = std::min(text.find_first_not_of('\\'), text.size());
  text.remove_prefix(count);
  return count > 0;
}

// After its backslashes.
std::string take_code_point(std::string_view& text) {
  std::uint32_t code = take_hex(text, "u", 4).value_or(0);
  if (std::string_view rest = text; code >> 10 == 0xD800 >> 10 && take_backslashes(rest)) {
    if (const std::uint32_t low = take_hex(rest, "u", 4).value_or(0); low >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
      text = rest;
    }
  }
  std::string character;
  if (code != 0) append_utf8(code, character);
  return character;
}

// A text as it reads once the escapes of JSON, at any depth, and of URLs are undone. What is no escape stays.
std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    if (const std::optional<std::uint32_t> byte = take_hex(text, "%", 2)) {
      plain += static_cast<char>(*byte);
    } else if (!take_backslashes(text)) {
      plain += text[0];
      text.remove_prefix(1);
    } else if (text.substr(0, 1).find_first_of("bfnrt") == 0) {
      plain += ' ';
      text.remove_prefix(1);
    } else if (!text.starts_with('"') && !text.starts_with('/')) {
      const std::string character = take_code_point(text);
      plain += character.empty() ? "\\" : character;
    }
  }
  return plain;
}

// The length of the longest end of `left` with which `right` starts, by Knuth, Morris and Pratt's table.
std::size_t overlap(std::string_view left, std::string_view right) {
  const std::size_t max_bytes = std::min(left.size(), right.size());
  // Normalized text has no space.
  const std::string both =
      fmt::format("{} {}", right.substr(0, max_bytes), left.substr(left.size() - max_bytes));
  std::vector<std::size_t> borders(both.size());
  for (std::size_t at = 1; at < both.size(); ++at) {
    std::size_t border = borders[at - 1];
    while (border > 0 && both[at] != both[border]) border = borders[border - 1];
    borders[at] = both[at] == both[border] ? border + 1 : 0;
  }
  return borders.back();
}

// Drops those members of a JSON object. Nothing is left if the text runs across its members.
std::string without_members_that_match(const std::string& object, const Erasure& erasure) {
  const OrderedJson members = OrderedJson::parse(object, nullptr, false);
  OrderedJson kept = OrderedJson::object();
  for (const auto& [name, value] : members.items()) {
    if (members.is_object() && !erasure.matches_text(dump_json(OrderedJson::object({{name, value}}))))
      kept[name] = value;
  }
  std::string rest = dump_json(kept);
  return kept.empty() || erasure.matches_text(rest) ? "" : rest;
}

}  // namespace

Erasure::Erasure(const std::string& text) : keys_{text_key(text)} {
  add_text(text);
  if (digests_.empty()) fail<UsageError>("the text to erase is blank; give at least one word");
  // What the log has of it, which a record must find without the text.
  if (text.size() > kMaxLoggedBytes / 2) add_text(truncated(text).messages[0].content);
}

Erasure Erasure::of_decision(const LoggedDecision& decision) {
  Erasure erasure;
  erasure.add({.decision = decision.id, .erased = decision.request ? request_key(*decision.request) : 0});
  return erasure;
}

void Erasure::add_text(std::string_view text) {
  std::string normalized = NormalizedText(text).bytes();
  if (!normalized.empty() &&
      digests_.insert({normalized.size(), RollingHash(normalized).value(), fast_hash(normalized)}).second)
    texts_.push_back(std::move(normalized));
}

// A blank request's key would match every request that has a blank message.
void Erasure::add(const StoredChange& record) {
  if (record.erased != 0 && record.erased != text_key("")) keys_.insert(record.erased);
  digests_.insert(record.digests.begin(), record.digests.end());
  if (!record.decision.empty()) decisions_.insert(record.decision);
}

StoredChange Erasure::record() const {
  return {.kind = StoredChange::Kind::kErase,
          .decision = decisions_.empty() ? "" : *decisions_.begin(),
          .erased = keys_.empty() ? 0 : *keys_.begin(),
          .digests = {digests_.begin(), digests_.end()}};
}

bool Erasure::matches(const Request& request) const {
  std::int64_t key_so_far = 0;
  for (const Message& message : request.messages) {
    const std::int64_t key = text_key(message.content);
    key_so_far = key_so_far == 0 ? key : text_key(message.content, key_so_far);
    if (matches_key(key) || matches_key(key_so_far)) return true;
  }
  if (digests_.empty()) return false;

  NormalizedText whole;
  bool has_tags = false;
  bool has_escapes = false;
  for (const Message& message : request.messages) {
    if (runs_into_cut(message.content)) return true;
    whole.append(message.content);
    has_tags = has_tags || message.content.find("</") != std::string::npos;
    has_escapes = has_escapes || message.content.find_first_of("\\%") != std::string::npos;
  }
  const auto is_in_form = [&](const auto& form) {
    NormalizedText text;
    for (const Message& message : request.messages) text.append(form(message.content));
    return is_in(text);
  };
  return is_in(whole) || (has_tags && is_in_form(without_blocks)) || (has_escapes && is_in_form(unescaped));
}

bool Erasure::matches_text(std::string_view text) const {
  return matches(Request(std::string(text)));
}

bool Erasure::erase_from(StoredChange& change) const {
  bool found =
      std::erase_if(change.examples, [this](const Request& example) { return matches(example); }) > 0;
  if (std::erase_if(change.validation, [this](const Example& row) { return matches(row.request); }) > 0)
    found = true;
  if (((change.request || change.outcome) && matches_decision(change.decision)) ||
      (change.request && matches(*change.request))) {
    change.request.reset();
    change.outcome.reset();
    found = true;
  }
  for (std::string* text : {&change.details.description, &change.details.target}) {
    if (text->empty() || !matches_text(*text)) continue;
    text->clear();
    found = true;
  }
  if (std::string& metadata = change.details.metadata; !metadata.empty() && matches_text(metadata)) {
    metadata = without_members_that_match(metadata, *this);
    found = true;
  }
  return found;
}

// One pass for each length that digests have.
bool Erasure::is_in(const NormalizedText& text) const {
  const std::string_view bytes = text.bytes();
  for (auto first = digests_.begin(); first != digests_.end() && first->bytes <= bytes.size();
       first = digests_.lower_bound({first->bytes + 1})) {
    const std::size_t size = first->bytes;
    RollingHash rolling(bytes.substr(0, size));
    for (std::size_t at = 0;; ++at) {
      if (text.is_boundary(at) && text.is_boundary(at + size)) {
        const auto near = digests_.lower_bound({size, rolling.value()});
        if (near != digests_.end() && near->bytes == size && near->rolling_hash == rolling.value() &&
            digests_.contains({size, rolling.value(), fast_hash(bytes.substr(at, size))}))
          return true;
      }
      if (at + size == bytes.size()) break;
      rolling.move(bytes[at], bytes[at + size]);
    }
  }
  return false;
}

// If a message was truncated, the log may have kept only the start or the end of the text.
bool Erasure::runs_into_cut(std::string_view message) const {
  constexpr std::size_t kMinBytes = 6;  // fewer are often the same by chance
  const std::size_t cut = texts_.empty() ? std::string_view::npos : message.find(kCutMark);
  if (cut == std::string_view::npos) return false;
  const std::string before = NormalizedText(message.substr(0, cut)).bytes();
  const std::string after = NormalizedText(message.substr(cut + kCutMark.size())).bytes();
  return std::ranges::any_of(texts_, [&](const std::string& text) {
    const auto has = [&](const std::string& end) {
      return end.size() >= kMinBytes && memmem(text.data(), text.size(), end.data(), end.size()) != nullptr;
    };
    return overlap(before, text) >= kMinBytes || overlap(text, after) >= kMinBytes || has(before) ||
           has(after);
  });
}

}  // namespace turnout::serving
