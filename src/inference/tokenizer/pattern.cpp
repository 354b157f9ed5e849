#include "inference/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <new>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// Enough steps to back out of a run as long as the text many times, but not for a runaway pattern.
constexpr std::size_t kBaseSteps = 1'000'000;
constexpr std::size_t kStepsPerByte = 32;
constexpr std::size_t kMaxStackBytes = std::size_t{1} << 30;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// The bytes of the escape that starts `regex`, or 0 if the two dialects may disagree on it.
std::size_t portable_escape(std::string_view regex) {
  if (regex.size() < 2) return regex.size();
  if (regex[1] == 'p' || regex[1] == 'P') {
    // General categories only: PCRE2 reads a script's name as including its extensions.
    const std::size_t close = regex.find('}');
    return close == 4 || close == 5 ? close + 1 : 0;
  }
  const bool letter = std::isalpha(static_cast<unsigned char>(regex[1])) != 0;
  return !letter || std::string_view("sSdDrntfxAzZ").find(regex[1]) != std::string_view::npos ? 2 : 0;
}

// The files are written for Oniguruma. Refuses what PCRE2 would silently read in another way.
std::string to_pcre2(std::string_view regex, JsonView owner) {
  // PCRE2's own \s takes U+180E too.
  const std::string spaces = R"(\t-\r\x{85}\p{Z})";
  std::string translated;
  bool in_class = false;
  while (!regex.empty()) {
    const std::string_view item = regex.substr(0, regex[0] == '\\' ? portable_escape(regex) : 1);
    const auto next_is = [&](std::string_view text) { return regex.starts_with(text); };
    if (item.empty() ||
        (in_class ? next_is("[") || next_is("&&") : next_is("}+") || next_is("{,") || next_is("(?m"))) {
      owner.refuse(fmt::format("the regular expression's syntax at '{}'", excerpt(regex, 12)));
    }
    if (item == "\\s") {
      translated += in_class ? spaces : "[" + spaces + "]";
    } else if (item == "\\S" && !in_class) {
      translated += "[^" + spaces + "]";
    } else {
      translated += item;
    }
    if (item == "[" || item == "]") in_class = item == "[";
    regex.remove_prefix(item.size());
  }
  return translated;
}

// The working memory for matching in one text.
class Matcher {
 public:
  Matcher(const pcre2_code* code, std::string_view text) : code_(code), text_(text) {
    if (!data_ || !context_) throw std::bad_alloc();
    const std::size_t steps = std::min<std::size_t>(kBaseSteps + kStepsPerByte * text.size(), INT32_MAX);
    pcre2_set_match_limit(context_.get(), static_cast<std::uint32_t>(steps));
  }

  // PCRE2's status.
  int find(std::size_t from) {
    const int status = pcre2_match(code_, reinterpret_cast<PCRE2_SPTR>(text_.data()), text_.size(), from,
                                   PCRE2_NO_UTF_CHECK, data_.get(), context_.get());
    if (status != PCRE2_ERROR_JIT_STACKLIMIT || stack_) return status;
    // A repeated group needs stack for each turn. This reserves addresses; pages come as they are used.
    stack_.reset(pcre2_jit_stack_create(1, kMaxStackBytes, nullptr));
    if (!stack_) throw std::bad_alloc();
    pcre2_jit_stack_assign(context_.get(), nullptr, stack_.get());
    return find(from);
  }

  std::size_t begin() const { return pcre2_get_ovector_pointer(data_.get())[0]; }
  std::size_t end() const { return pcre2_get_ovector_pointer(data_.get())[1]; }

 private:
  const pcre2_code* code_;
  std::string_view text_;
  Owned<pcre2_match_data> data_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context_{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_jit_stack> stack_{nullptr, pcre2_jit_stack_free};
};

}  // namespace

Pattern::Pattern(JsonView pattern) {
  if (const auto literal = pattern.find("String")) {
    compile(literal->string(), true, pattern);
  } else {
    compile(to_pcre2(pattern.at("Regex").string(), pattern), false, pattern);
  }
}

Pattern::Pattern(std::string_view regex, JsonView owner) {
  compile(to_pcre2(regex, owner), false, owner);
}

void Pattern::compile(std::string_view source, bool literal, JsonView owner) {
  const std::uint32_t options = PCRE2_UTF | (literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), options, &error,
                            &offset, nullptr),
              pcre2_code_free);
  if (!code_) owner.reject(fmt::format("invalid regular expression: {}", error_text(error)));
  // Where the system forbids generated code this fails, and PCRE2 interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  location_ = owner.location();
}

bool Pattern::scan(std::string_view text, const SpanSink& sink) const {
  if (text.empty()) return true;
  Matcher matcher(code_.get(), text);
  std::size_t covered = 0;
  for (std::size_t from = 0; from <= text.size();) {
    const int status = matcher.find(from);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) fail("{}: gave up on this text ({}); shorten the text", location_, error_text(status));
    const std::size_t begin = matcher.begin();
    const std::size_t end = matcher.end();
    // An empty match does not count where the last match ended.
    if (end > covered || from == 0) {
      if (begin > covered && !sink(covered, begin, false)) return false;
      if (!sink(begin, end, true)) return false;
      covered = end;
    }
    from = end;
    if (begin == end) from += end < text.size() ? character_bytes(text[end]) : 1;
  }
  return covered == text.size() || sink(covered, text.size(), false);
}

}  // namespace turnout::inference
