// What the commands that may call an LLM share.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "cli/flags.h"
#include "turnout/router.h"

namespace turnout::cli {

// --llm-url, --llm-model, --llm-timeout and --llm-key-env. If `required`, the first two are.
void add_llm_flags(Flags& flags, LlmEndpoint& endpoint, bool required = false);
// The options for one of several routers. The LLM's flags are dropped if only the others ask an LLM.
LoadOptions load_options_for(const std::string& router, std::span<const std::string> all,
                             LoadOptions options);
// --judge, --judge-model, --judge-timeout and --judge-key-env. `job` and `seconds` are for the help text.
void add_judge_flags(Flags& flags, LlmEndpoint& judge, std::string_view job = "settles ambiguous texts",
                     int seconds = 5);

// A judge that fails changes no verdict, so nothing else would show that it does.
class JudgeTally {
 public:
  void add(const Judgement& judgement);
  // Writes one line to standard error, if any call failed.
  void warn_of_failures() const;

 private:
  std::size_t judged_ = 0;
  std::size_t failed_ = 0;
  std::map<std::string, std::size_t> reasons_;
};

}  // namespace turnout::cli
