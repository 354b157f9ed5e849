#include "cli/training_scores.h"

#include <fmt/core.h>

#include <optional>
#include <string_view>

#include "cli/console.h"
#include "turnout/evaluation.h"

namespace turnout::cli {
namespace {

std::string rate_line(std::string_view name, const std::optional<Rate>& rate, std::string_view meaning) {
  if (!rate) return "";
  return fmt::format("{:<18} {:>7}  {} of {} {} (95% interval {} to {})\n", name, percent(rate->share),
                     rate->count, rate->total, meaning, percent(rate->low), percent(rate->high));
}

// The share of routed requests that would go wrong if there were one near miss for every two examples.
std::optional<double> error_with_near_misses(const RoutingCounts& held_out, const Rate& stopped) {
  const double wrong = static_cast<double>(held_out.routed_wrong) +
                       (1 - stopped.share) * static_cast<double>(held_out.examples) / 2;
  const double routed = wrong + static_cast<double>(held_out.routed_right);
  return routed > 0 ? std::optional(wrong / routed) : std::nullopt;
}

std::string describe_held_out(const RouterInfo& info) {
  if (info.held_out_routing.examples == 0) return "";
  const RoutingScores scores = routing_scores(info.held_out_routing);
  const std::optional<Rate> near_misses = routing_scores(info.near_miss_routing).stopped;
  std::string text =
      rate_line("routed right", scores.routed_right, "examples were sent to their route") +
      rate_line("stopped", scores.stopped, "examples of no route were not routed") +
      rate_line("stopped", near_misses, "simulated near misses were not routed") +
      rate_line("wrong among routed", scores.wrong_among_routed, "routed examples went astray");
  if (near_misses) {
    if (const std::optional<double> error = error_with_near_misses(info.held_out_routing, *near_misses))
      text += fmt::format("{:<18} {:>7}  if a third of the requests were such near misses\n", "",
                          percent(*error));
    text += "a near miss sounds like a route and has none; each is an example with its own route left out\n";
  }
  if (info.validation_routing.examples == 0)
    text +=
        "your examples are kinder than real traffic; score the router on real requests with `turnout eval`\n";
  return under_heading("held out", text);
}

std::string describe_validation(const RoutingCounts& counts) {
  if (counts.examples + counts.negatives == 0) return "";
  return under_heading(
      "validated", to_text(counts) + "it was calibrated on these, so other requests may do a little worse\n");
}

std::string describe_sample(const RouterInfo& info) {
  const std::size_t requests = info.sample_routing.examples + info.sample_routing.negatives;
  if (requests == 0) return "";
  std::string text =
      to_text(info.sample_routing) +
      fmt::format("on {} drawn at random from your traffic, each routed by a fit that had not seen it\n",
                  counted(requests, "request"));
  if (info.budget)
    text += "the budget's threshold was set on them too, so go by the budget and not by this share\n";
  if (info.sample_model_labelled > 0) {
    text += fmt::format("{} of them are model-labelled, so for those it is agreement with that model\n",
                        info.sample_model_labelled);
  }
  return under_heading("measured", text);
}

}  // namespace

std::string describe_training_scores(const RouterInfo& info) {
  const std::string sample = describe_sample(info);
  std::string accuracy;
  if (info.held_out > 0) {
    accuracy = fmt::format("{} on {}\n", percent(info.held_out_accuracy),
                           counted(info.held_out, "held-out example"));
  } else if (sample.empty() && info.validated == 0) {
    accuracy =
        "not measured: the routes have too few examples to hold any out\n"
        "to measure it, label some real requests with `turnout label`\n";
  }
  if (info.validated > 0) {
    accuracy += fmt::format("{} on {}\n", percent(info.validation_accuracy),
                            counted(info.validated, "validation example"));
  }
  std::string text = sample + describe_validation(info.validation_routing);
  // Beside a sample of the traffic, scores on the examples would only mislead.
  if (sample.empty()) text += describe_held_out(info);
  if (!accuracy.empty()) text += under_heading("accuracy", accuracy);
  if (info.held_out_early > 0) {
    text += under_heading("early", fmt::format("{} of the held-out examples leave before the last layer",
                                               percent(info.held_out_early)));
  }
  return text;
}

std::string describe_budget(const ErrorBudget& budget) {
  const std::string promise =
      fmt::format("at most {:g}% of routed requests go wrong", 100 * budget.max_error);
  const std::string rows = budget.on_sample
                               ? fmt::format("{} drawn at random", counted(budget.rows, "request"))
                               : fmt::format("{} not trained on, {} of no route",
                                             counted(budget.rows, "example"), budget.negatives);
  std::string text = budget.promised
                         ? fmt::format("{}, judging by {}\n", promise, rows)
                         : fmt::format(
                               "not promised: the data ({}) is too thin or too hard to show that {}\n"
                               "{}, or raise --max-error\n",
                               rows, promise,
                               budget.on_sample ? "label more requests, giving `turnout label` --random 100%"
                                                : "give --validate more examples");
  if (!budget.promised)
    text += fmt::format("meanwhile it routes only with a certainty of {:g}%\n", 100 * (1 - budget.max_error));
  if (budget.rows > budget.negatives)
    text += fmt::format("it will route about {} of the requests that have a route\n", percent(budget.routed));
  if (budget.negatives == 0 && !budget.on_sample) {
    text +=
        "the budget does not count requests that belong to no route, since you gave none; some of those "
        "will\n"
        "be routed too, so more can go wrong. To count them, give --validate real ones with the label oos\n";
  }
  return under_heading("budget", text);
}

}  // namespace turnout::cli
