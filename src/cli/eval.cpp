#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "turnout/evaluation.h"

namespace turnout::cli {
namespace {

constexpr std::size_t kListedUnknownRoutes = 5;

std::string score_line(std::string_view name, double share, std::string_view note = {}) {
  return fmt::format("{:<18} {:>7}{}{}\n", name, percent(share), note.empty() ? "" : "  ", note);
}

std::string share_line(std::string_view name, std::size_t part, std::size_t whole, std::string_view kind) {
  return score_line(name, static_cast<double>(part) / static_cast<double>(whole),
                    fmt::format("{} of {} {}", part, counted(whole, "example"), kind));
}

std::string describe_confusions(const std::vector<Confusion>& confusions) {
  std::size_t columns = 0;
  for (const Confusion& confusion : confusions) {
    columns = std::max(columns, display_width(excerpt(confusion.expected)));
  }
  std::string text = "\nworst confusions (label -> first candidate)\n";
  for (const auto& [expected, predicted, count] : confusions) {
    text += fmt::format("{:>6}  {} -> {}\n", count, padded(excerpt(expected), columns), excerpt(predicted));
  }
  return text;
}

std::string describe(const Evaluation& scores) {
  std::string text = fmt::format("{:<18} {:>7}\n", "examples", scores.examples);
  if (scores.examples > 0) {
    text += score_line(
        "accuracy", scores.accuracy,
        fmt::format("95% interval {} to {}", percent(scores.accuracy_low), percent(scores.accuracy_high)));
    text += score_line("balanced accuracy", scores.balanced_accuracy);
    text += score_line("macro F1", scores.macro_f1);
    text += score_line("top-3", scores.top_3);
    text += score_line("top-5", scores.top_5);
    text += score_line("top-10", scores.top_10);
    text += share_line("routed", scores.routed, scores.examples, "with a route");
  }
  if (scores.negatives > 0) {
    text += share_line("wrongly routed", scores.negatives_routed, scores.negatives, "of no route");
  }
  if (scores.truncated > 0) {
    text += share_line("truncated", scores.truncated, scores.examples + scores.negatives, "in all");
  }
  if (!scores.confusions.empty()) text += describe_confusions(scores.confusions);
  return text;
}

void warn_of_unknown_routes(const std::vector<std::string>& routes) {
  std::string names;
  for (std::size_t i = 0; i < std::min(routes.size(), kListedUnknownRoutes); ++i) {
    names += fmt::format("{}'{}'", i > 0 ? ", " : "", excerpt(routes[i]));
  }
  write_message(fmt::format("the router lacks {} of the data, whose examples count as wrong: {}{}",
                            counted(routes.size(), "route"), names,
                            routes.size() > kListedUnknownRoutes ? ", ..." : ""));
}

}  // namespace

void run(const EvalCommand& command, const Runtime& runtime) {
  const Router router = Router::load(command.router, command.loading, runtime);
  const std::vector<Example> examples = read_examples({command.data.begin(), command.data.end()});
  const Evaluation scores = evaluate(router, examples, runtime.progress);
  write_output(command.json ? to_json(scores) + '\n' : describe(scores));
  if (!scores.unknown_routes.empty()) warn_of_unknown_routes(scores.unknown_routes);
}

}  // namespace turnout::cli
