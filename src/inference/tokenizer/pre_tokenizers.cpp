#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "inference/tokenizer/components.h"
#include "inference/tokenizer/pattern.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// Each step of a sequence takes stack while the later ones run.
constexpr std::size_t kMaxSteps = 16;

// GPT-2's words: English endings, and runs of letters, digits or other marks with the space before them.
constexpr std::string_view kByteLevelWords =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

bool emit(std::string_view text, std::size_t begin, std::size_t end, const PieceSink& sink) {
  return begin == end || sink(text.substr(begin, end - begin));
}

// Neighbours with the same role form a piece, unless it is kAlone.
enum class Role : std::uint8_t { kWord, kNumber, kAlone, kDropped };

Role whitespace_role(char32_t code) {
  return is_whitespace(code) ? Role::kDropped : Role::kWord;
}

Role bert_role(char32_t code) {
  return is_punctuation(code) ? Role::kAlone : whitespace_role(code);
}

Role digit_role(char32_t code) {
  return is_numeric(code) ? Role::kAlone : Role::kWord;
}

Role number_role(char32_t code) {
  return is_numeric(code) ? Role::kNumber : Role::kWord;
}

PreTokenizer split_by_role(Role (*role_of)(char32_t)) {
  std::array<Role, 128> ascii{};
  for (char32_t code = 0; code < ascii.size(); ++code) ascii[code] = role_of(code);
  const auto split = [ascii, role_of](std::string_view text, const PieceSink& sink) {
    std::size_t begin = 0;
    Role current = Role::kDropped;
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      const char32_t code = next_character(text, at);
      const Role role = code < ascii.size() ? ascii[code] : role_of(code);
      if (role == current && role != Role::kAlone) continue;
      if (current != Role::kDropped && !sink(text.substr(begin, start - begin))) return false;
      begin = start;
      current = role;
    }
    return current == Role::kDropped || sink(text.substr(begin));
  };
  return {.split = split, .can_cut_at_spaces = ascii[' '] == Role::kDropped};
}

// What becomes of the delimiters that a pattern finds.
enum class Behavior : std::uint8_t { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

Behavior read_behavior(JsonView behavior) {
  const std::string_view name = behavior.string();
  if (name == "Removed") return Behavior::kRemoved;
  if (name == "Isolated") return Behavior::kIsolated;
  if (name == "MergedWithPrevious") return Behavior::kMergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::kMergedWithNext;
  if (name == "Contiguous") return Behavior::kContiguous;
  behavior.refuse();
}

// Whether two neighbouring spans belong to one piece.
bool joins(Behavior behavior, bool left_is_delimiter, bool right_is_delimiter) {
  if (left_is_delimiter == right_is_delimiter) return behavior == Behavior::kContiguous;
  return behavior == (left_is_delimiter ? Behavior::kMergedWithNext : Behavior::kMergedWithPrevious);
}

PreTokenizer read_split(JsonView component) {
  const Pattern pattern(component.at("pattern"));
  const Behavior behavior = read_behavior(component.at("behavior"));
  const bool invert = component.flag("invert", false);
  return {[pattern, behavior, invert](std::string_view text, const PieceSink& sink) {
    std::size_t piece = 0;
    bool after_delimiter = false;
    const bool finished = pattern.scan(text, [&](std::size_t begin, std::size_t end, bool matched) {
      const bool delimiter = matched != invert;
      if (!joins(behavior, after_delimiter, delimiter)) {
        if (!emit(text, piece, begin, sink)) return false;
        piece = delimiter && behavior == Behavior::kRemoved ? end : begin;
      }
      after_delimiter = delimiter;
      return true;
    });
    return finished && emit(text, piece, text.size(), sink);
  }};
}

// The reference also respells each byte as a visible character; our model reads the bytes themselves.
PreTokenizer read_byte_level(JsonView component) {
  const bool add_space = component.flag("add_prefix_space", true);
  std::optional<Pattern> words;
  if (component.flag("use_regex", true)) words.emplace(kByteLevelWords, component);
  const auto split = [add_space, words](std::string_view text, const PieceSink& sink) {
    std::string spaced;
    if (add_space && !text.starts_with(' ')) text = spaced.append(" ").append(text);
    if (!words) return sink(text);
    return words->scan(
        text, [&](std::size_t begin, std::size_t end, bool) { return emit(text, begin, end, sink); });
  };
  return {.split = split, .is_byte_level = true};
}

// Writes spaces as a visible mark, which starts a word.
PreTokenizer::Split mark_spaces(std::string_view replacement, bool prepend, bool splits) {
  return [mark = std::string(replacement), prepend, splits](std::string_view text, const PieceSink& sink) {
    std::string word = prepend ? mark : "";
    for (std::size_t at = 0; at < text.size();) {
      const bool is_mark = text[at] == mark[0] && text.substr(at).starts_with(mark);
      if (!is_mark && text[at] != ' ') {
        word += text[at++];
        continue;
      }
      if (splits && at > 0 && !sink(word)) return false;
      if (splits || at == 0) word.clear();
      word += mark;
      at += is_mark ? mark.size() : 1;
    }
    return sink(word);
  };
}

PreTokenizer read_metaspace(JsonView component) {
  const std::string_view mark = component.at("replacement").string();
  const bool add_space = component.flag("add_prefix_space", true);
  const bool splits = component.flag("split", true);
  if (mark.empty() || mark.size() != character_bytes(mark[0]))
    component.at("replacement").reject("expected one character");
  const std::optional<JsonView> scheme = component.find("prepend_scheme");
  if (!scheme) return {mark_spaces(mark, add_space, splits)};
  if (scheme->string() == "always") return {mark_spaces(mark, true, splits)};
  if (scheme->string() == "never") return {mark_spaces(mark, false, splits)};
  if (scheme->string() != "first") scheme->refuse();
  return {.split = mark_spaces(mark, false, splits), .split_start = mark_spaces(mark, true, splits)};
}

void add_steps(JsonView sequence, std::vector<PreTokenizer>& steps) {
  sequence.at("pretokenizers").each_item([&](JsonView step) {
    if (step.at("type").string() == "Sequence") {
      add_steps(step, steps);
      return;
    }
    if (!steps.empty() && steps.back().is_byte_level) step.refuse("a pre-tokenizer after 'ByteLevel'");
    if (steps.size() == kMaxSteps) step.refuse("a sequence of over " + std::to_string(kMaxSteps) + " steps");
    steps.push_back(read_pre_tokenizer(step));
    if (steps.back().split_start) step.refuse("'prepend_scheme: first' in a sequence");
  });
}

bool split_in_steps(std::span<const PreTokenizer> steps, std::string_view text, const PieceSink& sink) {
  if (steps.empty()) return sink(text);
  const auto rest = [&](std::string_view piece) { return split_in_steps(steps.subspan(1), piece, sink); };
  // By reference, so that std::function does not allocate.
  return steps.front().split(text, std::cref(rest));
}

PreTokenizer read_pre_tokenizer_sequence(JsonView sequence) {
  std::vector<PreTokenizer> steps;
  add_steps(sequence, steps);
  return {.split = std::bind_front(split_in_steps, steps),
          .can_cut_at_spaces = !steps.empty() && steps.front().can_cut_at_spaces,
          .is_byte_level = !steps.empty() && steps.back().is_byte_level};
}

}  // namespace

PreTokenizer read_pre_tokenizer(JsonView pre_tokenizer) {
  const std::string_view type = pre_tokenizer.at("type").string();
  if (type == "BertPreTokenizer") return split_by_role(bert_role);
  if (type == "WhitespaceSplit") return split_by_role(whitespace_role);
  if (type == "Digits")
    return split_by_role(pre_tokenizer.flag("individual_digits", false) ? digit_role : number_role);
  if (type == "Split") return read_split(pre_tokenizer);
  if (type == "ByteLevel") return read_byte_level(pre_tokenizer);
  if (type == "Metaspace") return read_metaspace(pre_tokenizer);
  if (type == "Sequence") return read_pre_tokenizer_sequence(pre_tokenizer);
  pre_tokenizer.at("type").refuse();
}

}  // namespace turnout::inference
