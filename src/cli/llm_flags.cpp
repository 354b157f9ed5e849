#include "cli/llm_flags.h"

#include <algorithm>

#include "base/fail.h"
#include "base/number.h"
#include "base/safetensors.h"
#include "base/utf8.h"
#include "cli/console.h"

namespace turnout::cli {
namespace {

constexpr const char* kKeyHelp = "The variable that holds its key (default: TURNOUT_LLM_KEY)";
// A server may word each error anew, and a stream may never end.
constexpr std::size_t kMaxReasons = 100;

void add_timeout(Flags& flags, const Spec& spec, std::optional<double>& target) {
  flags.value(spec, [&target, name = spec.name](const std::string& text) {
    const double seconds = to_number<double>(text).value_or(0);
    const bool is_positive = seconds > 0;
    if (!is_positive) fail<UsageError>("{}: cannot be '{}'; give seconds, such as 2.5", name, excerpt(text));
    target = seconds;
  });
}

bool asks_an_llm(const std::string& file) {
  try {
    return read_safetensors(file).metadata["method"] == kLlmMethod;
  } catch (const Error&) {
    return false;  // it is a log, or loading it will say what is wrong
  }
}

}  // namespace

void add_llm_flags(Flags& flags, LlmEndpoint& endpoint, bool required) {
  if (required) {
    flags.required({"--llm-url", "URL", "An OpenAI-compatible endpoint, up to /chat/completions"},
                   endpoint.url);
    flags.required({"--llm-model,--model", "NAME", "The model to ask there"}, endpoint.model);
  } else {
    flags.string({"--llm-url", "URL", "For a router of the method llm, which needs it: the endpoint"},
                 endpoint.url);
    flags.string({"--llm-model", "NAME", "Another model to ask there"}, endpoint.model);
  }
  add_timeout(flags, {"--llm-timeout", "SECONDS", "The most that one call may take"}, endpoint.timeout);
  flags.string({"--llm-key-env", "NAME", kKeyHelp}, endpoint.key_variable);
}

LoadOptions load_options_for(const std::string& router, std::span<const std::string> all,
                             LoadOptions options) {
  if (options.llm != LlmEndpoint() && !asks_an_llm(router) && std::ranges::any_of(all, asks_an_llm))
    options.llm = {};
  return options;
}

void add_judge_flags(Flags& flags, LlmEndpoint& judge, std::string_view job, int seconds) {
  flags.string({"--judge", "URL", fmt::format("An OpenAI-compatible endpoint that {}", job)}, judge.url);
  flags.string({"--judge-model", "NAME", "The model to ask there"}, judge.model);
  add_timeout(flags,
              {"--judge-timeout", "SECONDS", fmt::format("How long to wait for it (default: {})", seconds)},
              judge.timeout);
  flags.string({"--judge-key-env", "NAME", kKeyHelp}, judge.key_variable);
}

void JudgeTally::add(const Judgement& judgement) {
  ++judged_;
  if (judgement.outcome != Judgement::Outcome::kFailed) return;
  ++failed_;
  const std::string& reason = judgement.error;
  if (reasons_.size() < kMaxReasons || reasons_.contains(reason)) ++reasons_[reason];
}

void JudgeTally::warn_of_failures() const {
  if (failed_ == 0) return;
  const auto& [reason, times] =
      *std::ranges::max_element(reasons_, {}, [](const auto& entry) { return entry.second; });
  write_message(fmt::format("the judge failed on {} of {}, where the router's verdict stands{}: {}", failed_,
                            counted(judged_, "ambiguous text"), times < failed_ ? "; most often" : "",
                            reason));
}

}  // namespace turnout::cli
