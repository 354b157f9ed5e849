// What involves an LLM behind an OpenAI-compatible endpoint. docs/cli.md has the whole of it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/decision.h"
#include "turnout/examples.h"
#include "turnout/runtime.h"

namespace turnout {

// The TrainOptions::method of a router that asks an LLM. Its settings are "url", "model" and "timeout".
inline constexpr std::string_view kLlmMethod = "llm";

struct LlmEndpoint {
  std::string url{};  // what comes before /chat/completions; there is no default
  std::string model{};
  std::optional<double> timeout{};  // seconds for one call, retries included; each use has its own default
  std::string key_variable{};       // the environment variable that holds the key; by default TURNOUT_LLM_KEY

  bool operator==(const LlmEndpoint&) const = default;
};

struct GenerateOptions {
  LlmEndpoint llm{};
  std::filesystem::path output{};       // for the training examples
  std::filesystem::path test_output{};  // for the reworded ones; if empty, none are written
  int examples = 50;                    // for each route
  int test_examples = 20;
};

struct GenerateReport {
  struct File {
    std::size_t found = 0;  // rows that an earlier run had written
    std::size_t added = 0;
    std::vector<std::string> short_routes{};  // those for which the model gave too few
  };

  std::size_t routes = 0;
  File training{};
  File test{};
  std::size_t duplicates = 0;  // texts that were dropped as repeats, or as copies of seeds
  std::size_t calls = 0;
  std::optional<TokenUsage> usage{};
};

// Has an LLM write examples for each route of `routes`, whose examples are shown to it as seeds. Appends to
// the files until each route has its number, so a run that failed or was killed can be repeated. Throws if a
// call fails, or if a file holds anything that this function did not write.
GenerateReport generate_examples(const Dataset& routes, const GenerateOptions& options,
                                 const ProgressCallback& progress = {});

}  // namespace turnout
