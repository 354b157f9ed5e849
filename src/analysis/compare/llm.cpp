#include <map>
#include <utility>

#include "analysis/compare/runs.h"
#include "analysis/compare/stopwatch.h"
#include "base/fail.h"

namespace turnout::analysis {
namespace {

class LlmCaller {
 public:
  const Decision& decide(const Router& router, const Request& request) {
    const auto [entry, is_new] =
        answers_.try_emplace({router.info().version, std::string(routing::text_of(request))});
    if (!is_new) return entry->second;
    try {
      entry->second = watch_.time([&] { return router.route(request); });
      failed_in_a_row_ = 0;
    } catch (const Error& error) {
      if (watch_.count() == 0 || ++failed_in_a_row_ == kMaxFailedInARow) throw;
      ++failed_;
      reason_ = error.what();
    }
    usage_.input += entry->second.usage.value_or(TokenUsage()).input;
    usage_.output += entry->second.usage.value_or(TokenUsage()).output;
    return entry->second;
  }

  void measure(const CompareOptions& options, Standing& standing) {
    if (watch_.count() == 0) return;
    const auto calls = static_cast<double>(watch_.count());
    standing.latency = {.model = watch_.median(), .whole = watch_.median(), .whole_mean = watch_.mean()};
    standing.input_tokens = static_cast<double>(usage_.input) / calls;
    standing.output_tokens = static_cast<double>(usage_.output) / calls;
    const double cost = standing.input_tokens * options.input_token_price +
                        standing.output_tokens * options.output_token_price;
    if (cost > 0) standing.cost = cost;
  }

  std::optional<std::string> warning(const Standing& standing) const {
    if (failed_ == 0) return std::nullopt;
    return fmt::format("{}: {} of {} calls failed and count as wrong; the last: {}", name_of(standing),
                       failed_, answers_.size(), reason_);
  }

 private:
  static constexpr int kMaxFailedInARow = 5;

  std::map<std::pair<std::string, std::string>, Decision> answers_;  // by the router's version and the text
  Stopwatch watch_;
  TokenUsage usage_;
  std::size_t failed_ = 0;
  int failed_in_a_row_ = 0;
  std::string reason_;
};

}  // namespace

std::optional<std::string> run_llm(std::span<Run> seeds, std::span<const std::span<const Example>> tests,
                                   const CompareOptions& options, const ProgressCallback& progress,
                                   Standing& standing) {
  LlmCaller caller;
  for (Run& run : seeds) {
    if (!run.router) continue;
    standing.info = run.router->info();
    for (std::size_t set = 0; set < tests.size(); ++set) {
      const std::vector<std::size_t>& indices = run.draw->tested[set];
      std::vector<Decision>& decisions = run.decisions.emplace_back();
      for (const std::size_t index : indices) {
        decisions.push_back(caller.decide(*run.router, tests[set][index].request));
        if (progress) progress({"asking the LLM", decisions.size(), indices.size()});
      }
    }
  }
  caller.measure(options, standing);
  return caller.warning(standing);
}

}  // namespace turnout::analysis
