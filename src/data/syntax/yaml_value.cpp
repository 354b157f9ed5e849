#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <bit>
#include <istream>
#include <map>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/limits.h"
#include "data/syntax/value.h"

namespace turnout::data {
namespace {

// yaml-cpp turns the escapes \_ and \N, which Python writes, into one byte of Latin-1.
std::string with_escapes_repaired(const std::string& scalar) {
  std::string repaired;
  int continuations = 0;
  for (const char c : scalar) {
    const int ones = std::countl_one(static_cast<unsigned char>(c));
    if (ones == 1 && continuations <= 0) repaired += '\xC2';
    continuations = ones == 1 ? continuations - 1 : ones - 1;
    repaired += c;
  }
  return repaired;
}

// "<<: *defaults" stands for the entries of that map, or of those maps, that this one lacks.
void apply_merge_key(Value& map) {
  const auto merge = std::ranges::find(map.items, "<<", &Value::key);
  if (merge == map.items.end() || merge->items.empty()) return;
  std::vector<Value> sources = merge->is_map() ? std::vector{std::move(*merge)} : std::move(merge->items);
  map.items.erase(merge);
  std::set<std::string> keys;
  for (const Value& entry : map.items) keys.insert(entry.key);
  for (Value& source : sources) {
    for (Value& entry : source.items) {
      if (keys.insert(entry.key).second) map.items.push_back(std::move(entry));
    }
  }
}

// This is the parser's input as well as its handler. Inside brackets, yaml-cpp holds back its events, at some
// hundred bytes for each byte read, and only its input can stop it there.
class YamlEvents final : public YAML::EventHandler, public std::streambuf {
 public:
  YamlEvents(std::string_view text, std::string_view where) : builder(where), text_(text), where_(where) {
    // The mark of a document's end shows up a quote that is still open, which would pass otherwise.
    text_ += text.ends_with('\n') ? "...\n" : "\n...\n";
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, the parser finds empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      fail("{}:{}: invalid YAML; put a text that has commas or brackets in quotes", where_, mark.line + 1);
    anchored_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({Value::Kind::kNull, "", note_event(mark)}, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const Value::Kind kind = tag == "?" ? Value::Kind::kPlain : Value::Kind::kString;
    add({kind, with_escapes_repaired(text), note_event(mark)}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    note_event(mark);
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end())
      fail("{}:{}: an alias is inside its own anchor; write it out", where_, line_);
    count_copy(found->second, builder.depth());
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Value::Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Value::Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  std::size_t line() const { return line_; }

  ValueBuilder builder;

 private:
  int_type underflow() override {
    constexpr std::size_t kWindowBytes = 4096;
    if (fed_ == text_.size()) return traits_type::eof();
    if (fed_ - fed_at_event_ > kMaxYamlValueBytes) {
      fail("{}:{}: a text or a list in brackets is over the limit of {} MB for YAML; use JSON", where_, line_,
           kMaxYamlValueBytes >> 20);
    }
    char* window = text_.data() + fed_;
    fed_ = std::min(fed_ + kWindowBytes, text_.size());
    setg(window, window, text_.data() + fed_);
    return traits_type::to_int_type(*window);
  }

  std::size_t note_event(const YAML::Mark& mark) {
    fed_at_event_ = fed_;
    line_ = static_cast<std::size_t>(mark.line) + 1;
    return line_;
  }

  // Counts a copy of `value`, which will lie at `depth`, against the limits.
  void count_copy(const Value& value, std::size_t depth) {
    copied_bytes_ += sizeof(Value) + value.key.size() + value.text.size();
    if (copied_bytes_ > kMaxAliasBytes || depth > kMaxDepth) {
      fail("{}:{}: its aliases expand past the limit of {} MB or {} levels; use fewer", where_, line_,
           kMaxAliasBytes >> 20, kMaxDepth);
    }
    for (const Value& item : value.items) count_copy(item, depth + 1);
  }

  void remember(const Value& value, YAML::anchor_t anchor) {
    if (anchor == YAML::NullAnchor) return;
    count_copy(value, 0);
    anchored_[anchor] = value;
  }

  void refuse_as_key() const {
    if (builder.wants_key())
      fail("{}:{}: a key is a list or a map; put a text that starts with a bracket in quotes", where_, line_);
  }

  void add(Value value, YAML::anchor_t anchor) {
    remember(value, anchor);
    if (value.is_list() || value.is_map()) refuse_as_key();
    if (builder.wants_key()) {
      builder.set_key(value.is_null() ? "null" : std::move(value.text), line_);
    } else {
      builder.add(std::move(value));
    }
  }

  void open(Value::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    note_event(mark);
    refuse_as_key();
    builder.open(kind, line_);
    open_anchors_.push_back(anchor);
  }

  void close() {
    Value& value = builder.close();
    if (value.is_map()) apply_merge_key(value);
    remember(value, open_anchors_.back());
    open_anchors_.pop_back();
  }

  std::string text_;
  std::string_view where_;
  std::size_t fed_ = 0;
  std::size_t fed_at_event_ = 0;
  std::size_t line_ = 1;
  int document_start_ = -1;
  std::vector<YAML::anchor_t> open_anchors_;
  std::map<YAML::anchor_t, Value> anchored_;
  std::size_t copied_bytes_ = 0;
};

}  // namespace

std::vector<Value> parse_yaml_documents(std::string_view text, std::string_view where) {
  if (text.size() > kMaxYamlBytes)
    fail("{}: is over the limit of {} MB for YAML; use JSON Lines", where, kMaxYamlBytes >> 20);
  YamlEvents events(text, where);
  std::istream stream(&events);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(events)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR)
      fail("{}:{}: invalid YAML: a quote here or just below is never closed; close it", where, events.line());
    fail("{}:{}: invalid YAML: {}; indent with plain spaces, and put texts that have signs in quotes", where,
         error.mark.line + 1, excerpt(error.msg, 120));
  }
  std::erase_if(events.builder.roots, [](const Value& document) { return document.is_null(); });
  return std::move(events.builder.roots);
}

}  // namespace turnout::data
