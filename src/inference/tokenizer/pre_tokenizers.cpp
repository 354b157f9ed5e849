#include "inference/tokenizer/pre_tokenizers.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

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

class RoleSplit final : public PreTokenizer {
 public:
  explicit RoleSplit(Role (*role_of)(char32_t)) : role_of_(role_of) {
    for (char32_t code = 0; code < ascii_.size(); ++code) ascii_[code] = role_of(code);
  }

  bool split(std::string_view text, const PieceSink& sink) const override {
    std::size_t begin = 0;
    Role current = Role::kDropped;
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t start = at;
      const char32_t code = next_character(text, at);
      const Role role = code < ascii_.size() ? ascii_[code] : role_of_(code);
      if (role == current && role != Role::kAlone) continue;
      if (current != Role::kDropped && !sink(text.substr(begin, start - begin))) return false;
      begin = start;
      current = role;
    }
    return current == Role::kDropped || sink(text.substr(begin));
  }

  bool can_cut_at_spaces() const override { return ascii_[' '] == Role::kDropped; }

 private:
  Role (*role_of_)(char32_t);
  std::array<Role, 128> ascii_{};
};

class PatternSplit final : public PreTokenizer {
 public:
  explicit PatternSplit(JsonView split)
      : pattern_(split.at("pattern")),
        behavior_(read_behavior(split.at("behavior"))),
        invert_(split.flag("invert", false)) {}

  bool split(std::string_view text, const PieceSink& sink) const override {
    std::size_t piece = 0;
    bool after_delimiter = false;
    const bool finished = pattern_.scan(text, [&](std::size_t begin, std::size_t end, bool matched) {
      const bool delimiter = matched != invert_;
      if (!joins(after_delimiter, delimiter)) {
        if (!emit(text, piece, begin, sink)) return false;
        piece = delimiter && behavior_ == Behavior::kRemoved ? end : begin;
      }
      after_delimiter = delimiter;
      return true;
    });
    return finished && emit(text, piece, text.size(), sink);
  }

 private:
  enum class Behavior : std::uint8_t {
    kRemoved,
    kIsolated,
    kMergedWithPrevious,
    kMergedWithNext,
    kContiguous
  };

  static Behavior read_behavior(JsonView behavior) {
    const std::string_view name = behavior.string();
    if (name == "Removed") return Behavior::kRemoved;
    if (name == "Isolated") return Behavior::kIsolated;
    if (name == "MergedWithPrevious") return Behavior::kMergedWithPrevious;
    if (name == "MergedWithNext") return Behavior::kMergedWithNext;
    if (name == "Contiguous") return Behavior::kContiguous;
    behavior.refuse();
  }

  // Whether two neighbouring spans belong to one piece.
  bool joins(bool left_is_delimiter, bool right_is_delimiter) const {
    if (left_is_delimiter == right_is_delimiter) return behavior_ == Behavior::kContiguous;
    return behavior_ == (left_is_delimiter ? Behavior::kMergedWithNext : Behavior::kMergedWithPrevious);
  }

  Pattern pattern_;
  Behavior behavior_;
  bool invert_;
};

// The original also respells each byte as a visible character; our model reads the bytes themselves.
class ByteLevel final : public PreTokenizer {
 public:
  explicit ByteLevel(JsonView byte_level) : add_space_(byte_level.flag("add_prefix_space", true)) {
    if (byte_level.flag("use_regex", true)) words_.emplace(kByteLevelWords, byte_level);
  }

  bool split(std::string_view text, const PieceSink& sink) const override {
    if (add_space_ && !text.starts_with(' ')) return split(std::string(" ").append(text), sink);
    if (!words_) return sink(text);
    return words_->scan(
        text, [&](std::size_t begin, std::size_t end, bool) { return emit(text, begin, end, sink); });
  }

  bool is_byte_level() const override { return true; }

 private:
  bool add_space_;
  std::optional<Pattern> words_;
};

// Writes spaces as a visible mark, which starts a word.
class Metaspace final : public PreTokenizer {
 public:
  explicit Metaspace(JsonView metaspace)
      : mark_(metaspace.at("replacement").string()),
        prepend_(metaspace.flag("add_prefix_space", true)),
        split_(metaspace.flag("split", true)) {
    if (mark_.empty() || mark_.size() != character_bytes(mark_[0])) {
      metaspace.at("replacement").reject("expected one character");
    }
    if (const auto scheme = metaspace.find("prepend_scheme")) {
      prepend_ = scheme->string() == "always";
      marks_start_ = scheme->string() == "first";
      if (!prepend_ && !marks_start_ && scheme->string() != "never") scheme->refuse();
    }
  }

  bool split(std::string_view text, const PieceSink& sink) const override {
    return split_marked(text, prepend_, sink);
  }
  bool split_start(std::string_view text, const PieceSink& sink) const override {
    return split_marked(text, prepend_ || marks_start_, sink);
  }
  bool marks_start() const override { return marks_start_; }

 private:
  bool split_marked(std::string_view text, bool prepend, const PieceSink& sink) const {
    std::string word = prepend ? mark_ : "";
    for (std::size_t at = 0; at < text.size();) {
      const bool is_mark = text[at] == mark_[0] && text.substr(at).starts_with(mark_);
      if (!is_mark && text[at] != ' ') {
        word += text[at++];
        continue;
      }
      if (split_ && at > 0 && !sink(word)) return false;
      if (split_ || at == 0) word.clear();
      word += mark_;
      at += is_mark ? mark_.size() : 1;
    }
    return sink(word);
  }

  std::string mark_;
  bool prepend_;
  bool marks_start_ = false;
  bool split_;
};

class Sequence final : public PreTokenizer {
 public:
  explicit Sequence(JsonView sequence) { add_steps(sequence); }

  bool split(std::string_view text, const PieceSink& sink) const override {
    return split_from(0, text, sink);
  }
  bool can_cut_at_spaces() const override { return !steps_.empty() && steps_.front()->can_cut_at_spaces(); }
  bool is_byte_level() const override { return !steps_.empty() && steps_.back()->is_byte_level(); }

 private:
  void add_steps(JsonView sequence) {
    sequence.at("pretokenizers").each_item([&](JsonView step) {
      if (step.at("type").string() == "Sequence") {
        add_steps(step);
        return;
      }
      if (is_byte_level()) step.refuse("a pre-tokenizer after 'ByteLevel'");
      if (steps_.size() == kMaxSteps)
        step.refuse("a sequence of over " + std::to_string(kMaxSteps) + " steps");
      steps_.push_back(read_pre_tokenizer(step));
      if (steps_.back()->marks_start()) step.refuse("'prepend_scheme: first' in a sequence");
    });
  }

  bool split_from(std::size_t step, std::string_view text, const PieceSink& sink) const {
    if (step == steps_.size()) return sink(text);
    const auto rest = [&](std::string_view piece) { return split_from(step + 1, piece, sink); };
    // By reference, so that std::function does not allocate.
    return steps_[step]->split(text, std::cref(rest));
  }

  std::vector<std::unique_ptr<PreTokenizer>> steps_;
};

}  // namespace

std::unique_ptr<PreTokenizer> read_pre_tokenizer(JsonView pre_tokenizer) {
  const std::string_view type = pre_tokenizer.at("type").string();
  if (type == "BertPreTokenizer") return std::make_unique<RoleSplit>(bert_role);
  if (type == "WhitespaceSplit") return std::make_unique<RoleSplit>(whitespace_role);
  if (type == "Digits") {
    return std::make_unique<RoleSplit>(pre_tokenizer.flag("individual_digits", false) ? digit_role
                                                                                      : number_role);
  }
  if (type == "Split") return std::make_unique<PatternSplit>(pre_tokenizer);
  if (type == "ByteLevel") return std::make_unique<ByteLevel>(pre_tokenizer);
  if (type == "Metaspace") return std::make_unique<Metaspace>(pre_tokenizer);
  if (type == "Sequence") return std::make_unique<Sequence>(pre_tokenizer);
  pre_tokenizer.at("type").refuse();
}

}  // namespace turnout::inference
