#include <algorithm>
#include <tuple>

#include "analysis/eval/routing_report.h"
#include "analysis/report/page.h"
#include "analysis/report/plots.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "routing/policy/metrics.h"
#include "routing/text/recipe.h"
#include "turnout/evaluation.h"

namespace turnout {

using namespace analysis;
using routing::share_of;

namespace {

constexpr std::size_t kListedMistakes = 200;
constexpr std::size_t kListedGroups = 500;
constexpr std::size_t kMaxGroupsDrawn = 30;

Axis share_axis(const char* label) {
  return {.label = label, .percent = true, .low = 0, .high = 1};
}

void add_warnings(Page& page, const Evaluation& scores) {
  if (scores.also_in_training > 0) {
    page.warning(fmt::format("The router was trained on {} of the {} examples, so the scores flatter it.",
                             scores.also_in_training, scores.examples + scores.negatives));
  }
  if (!scores.unknown_routes.empty()) {
    page.warning(
        fmt::format("The router lacks {} of the data's routes, such as '{}'. Their examples count as wrong.",
                    scores.unknown_routes.size(), excerpt(scores.unknown_routes[0])));
  }
}

void add_routing(Page& page, const RoutingCounts& counts) {
  const RoutingScores scores = routing_scores(counts);
  std::vector<Headline> figures;
  for (const RoutingFigure& figure : kRoutingFigures) {
    const std::optional<Rate>& rate = scores.*figure.rate;
    figures.push_back({figure.name, share_cell(rate),
                       meaning_of(figure, rate) + (rate ? "; 95% interval " + interval_cell(rate) : "")});
  }
  if (scores.balanced)
    figures.push_back({"balanced", percent_cell(scores.balanced), "the mean of routed right and stopped"});
  page.headlines(figures);
}

void add_other_scores(Page& page, const Evaluation& scores) {
  std::vector<Headline> figures;
  const auto add_share = [&](const char* name, std::size_t part, std::size_t whole, const char* kind) {
    if (whole == 0) return;
    figures.push_back(
        {name, percent_cell(share_of(part, whole)), fmt::format("{} of {} {}", part, whole, kind)});
  };
  if (scores.examples > 0) {
    figures = {{"accuracy", percent_cell(scores.accuracy),
                fmt::format("95% interval {} to {}", percent_cell(scores.accuracy_low),
                            percent_cell(scores.accuracy_high))},
               {"balanced accuracy", percent_cell(scores.balanced_accuracy),
                "macro F1 " + percent_cell(scores.macro_f1)},
               {"top-3", percent_cell(scores.top_3),
                fmt::format("top-5 {}, top-10 {}", percent_cell(scores.top_5), percent_cell(scores.top_10))},
               {"calibration error", decimal_cell(scores.calibration_error), "0 is best"}};
  }
  add_share("routed", scores.routed, scores.examples, "with a route");
  add_share("rejected", scores.rejected, scores.examples, "with a route");
  if (scores.scope_auroc) figures.push_back({"out-of-scope AUROC", percent_cell(scores.scope_auroc)});
  add_share("truncated", scores.truncated, scores.truncated > 0 ? scores.examples + scores.negatives : 0,
            "in all");
  if (figures.empty()) return;
  page.heading("Other scores");
  if (scores.examples > 0)
    page.paragraph(
        "Accuracy is how often the first candidate is right, whether or not the request is routed.");
  page.headlines(figures);
}

// The confidence or the certainty, against how often the first candidate is right.
struct Probability {
  const char* name;
  std::span<const ConfidenceBin> bins;
  std::optional<double> mean_right;
  std::optional<double> mean_wrong;
};

std::string reliability_plot(const Probability& probability) {
  Series measured{"measured, with the number of examples"};
  for (const auto& [right, wrong, confidence] : probability.bins) {
    if (right + wrong == 0) continue;
    measured.points.push_back(
        {confidence, *share_of(right, right + wrong), 0, std::to_string(right + wrong)});
  }
  return scatter_plot(fmt::format("Reliability of the {}", probability.name), share_axis(probability.name),
                      share_axis("share that is right"), {{"perfect", {{0, 0}, {1, 1}}, true}, measured});
}

std::string spread_plot(const Probability& probability) {
  const std::span<const ConfidenceBin> bins = probability.bins;
  const auto histogram = [&bins](const char* name, std::size_t ConfidenceBin::* count,
                                 std::optional<double> mean) {
    std::size_t total = 0;
    for (const ConfidenceBin& bin : bins) total += bin.*count;
    Histogram made{fmt::format("{} {}{}", total, name, mean ? ", mean " + percent_cell(mean) : ""), {0}};
    for (const ConfidenceBin& bin : bins) {
      made.edges.push_back(*share_of(made.edges.size(), bins.size()));
      made.heights.push_back(share_of(bin.*count, total).value_or(0));
    }
    return made;
  };
  return histogram_plot(fmt::format("The {} of right and wrong answers", probability.name),
                        share_axis(probability.name), {.label = "share of each", .percent = true},
                        {histogram("right", &ConfidenceBin::right, probability.mean_right),
                         histogram("wrong", &ConfidenceBin::wrong, probability.mean_wrong)});
}

void add_reliability(Page& page, const Probability& probability) {
  page.plot(reliability_plot(probability));
  page.plot(spread_plot(probability));
}

std::string threshold_plot(std::span<const RiskPoint> curve) {
  std::vector<Series> lines;
  for (const RoutingFigure& figure : kRoutingFigures) {
    Series line{figure.name};
    for (const RiskPoint& point : curve) {
      if (const std::optional<Rate> rate = routing_scores(point.routing).*figure.rate)
        line.points.push_back({point.certainty, rate->share});
    }
    if (!line.points.empty()) lines.push_back(std::move(line));
  }
  return line_plot("What each threshold would give", share_axis("least certainty that is routed"),
                   share_axis("share"), lines);
}

void add_certainty(Page& page, const Evaluation& scores) {
  page.heading("Certainty");
  page.paragraph(fmt::format(
      "A request is routed when its certainty reaches the router's threshold. The certainty is the chance "
      "that "
      "the first candidate is right, which for a request of no route it never is. On these rows it is off by "
      "{} on average, where 0 is best.",
      decimal_cell(scores.certainty_error)));
  if (!scores.risk_curve.empty()) {
    Series risk;
    for (const RiskPoint& point : scores.risk_curve) risk.points.push_back({point.routed, point.error});
    page.plot(threshold_plot(scores.risk_curve));
    page.plot(line_plot("Risk and coverage", share_axis("share routed, most certain first"),
                        {.label = "wrong among routed", .percent = true, .low = 0}, {risk}));
  }
  add_reliability(page, {"certainty", scores.certainty_bins, scores.certainty_right, scores.certainty_wrong});
}

void add_confidence(Page& page, const Evaluation& scores) {
  page.heading("Confidence");
  page.paragraph(
      "The confidence assumes that some route is right, so it is judged on the rows that have one.");
  add_reliability(page,
                  {"confidence", scores.confidence_bins, scores.confidence_right, scores.confidence_wrong});
}

void add_groups(Page& page, std::span<const GroupScore> groups) {
  const std::string field = excerpt(groups[0].field);
  page.heading("By " + field);
  if (groups.size() > kListedGroups) {
    page.paragraph(fmt::format("The first {} of {} groups.", kListedGroups, groups.size()));
    groups = groups.first(kListedGroups);
  }
  page.paragraph("Each share is followed by its 95% interval, in percent.");
  Table table{{field, "examples", "of no route"}};
  for (const RoutingFigure& figure : kRoutingFigures)
    table.header.insert(table.header.end(), {figure.name, "interval"});
  table.header.insert(table.header.end(), {"accuracy", "rejected"});
  std::vector<std::string> names;
  Bars routed_right{"routed right"};
  Bars accuracies{"accuracy"};
  for (const GroupScore& group : groups) {
    const std::string name = group.value ? excerpt(*group.value) : "(none)";
    const RoutingScores scores = routing_scores(group.routing);
    std::vector<std::string>& row = table.rows.emplace_back(
        std::vector{name, std::to_string(group.examples), std::to_string(group.negatives)});
    for (const RoutingFigure& figure : kRoutingFigures)
      row.insert(row.end(), {share_cell(scores.*figure.rate), short_interval_cell(scores.*figure.rate)});
    row.push_back(group.examples > 0 ? percent_cell(group.accuracy) : "-");
    row.push_back(percent_cell(share_of(group.rejected, group.examples)));
    if (!scores.routed_right) continue;
    names.push_back(name);
    routed_right.values.push_back(scores.routed_right->share);
    accuracies.values.push_back(group.accuracy);
  }
  if (!names.empty() && names.size() <= kMaxGroupsDrawn) {
    page.plot(bar_plot("Scores by " + field, names, share_axis(""), {routed_right, accuracies}));
  }
  page.table(table);
}

void add_routes(Page& page, std::vector<RouteScore> routes) {
  page.heading("Routes, worst first");
  std::ranges::sort(routes, {}, [](const RouteScore& score) { return std::tie(score.f1, score.route); });
  Table table{{"route", "examples", "predicted", "precision", "recall", "F1"}};
  for (const RouteScore& route : routes) {
    table.rows.push_back({excerpt(route.route), std::to_string(route.examples),
                          std::to_string(route.predicted), percent_cell(route.precision),
                          percent_cell(route.recall), percent_cell(route.f1)});
  }
  page.table(table);
}

void add_confusions(Page& page, std::span<const Confusion> confusions) {
  page.heading("Commonest confusions");
  Table table{{"label", "first candidate", "examples"}};
  for (const auto& [expected, predicted, count] : confusions) {
    table.rows.push_back({excerpt(expected), excerpt(predicted), std::to_string(count)});
  }
  page.table(table);
}

void add_mistakes(Page& page, std::span<const Mistake> mistakes, std::span<const Example> examples) {
  std::vector<const Mistake*> order;
  for (const Mistake& mistake : mistakes) order.push_back(&mistake);
  std::ranges::sort(order, {}, [](const Mistake* mistake) {
    return std::tuple(mistake->decision.verdict, -mistake->decision.certainty, mistake->example);
  });
  order.resize(std::min(order.size(), kListedMistakes));
  page.heading("Mistakes");
  page.paragraph(fmt::format("{} of {}: first those that were routed, and the most certain first.",
                             order.size(), mistakes.size()));
  Table table{{"text", "label", "first candidate", "verdict", "certainty", "confidence", "row"}};
  for (const Mistake* mistake : order) {
    const Example& example = examples[mistake->example];
    const Decision& decision = mistake->decision;
    const std::string file = std::filesystem::path(example.file).filename();
    table.rows.push_back(
        {excerpt(routing::text_of(example.request), 300), excerpt(example.route.value_or("(no route)")),
         has_answer(decision) ? excerpt(decision.candidates[0].route) : "-",
         fmt::format("{}{}", to_string(decision.verdict),
                     decision.declined ? ", declines " + excerpt(*decision.declined) : ""),
         percent_cell(decision.certainty), percent_cell(decision.confidence),
         file.empty() ? std::to_string(mistake->example + 1) : fmt::format("{}:{}", file, example.line)});
  }
  page.table(table);
}

}  // namespace

std::string to_html(const Evaluation& evaluation, std::span<const Example> examples, std::string_view title) {
  if (examples.size() != evaluation.examples + evaluation.negatives) {
    fail<UsageError>("the report needs the {} examples that were evaluated, and was given {}",
                     evaluation.examples + evaluation.negatives, examples.size());
  }
  Page page(title);
  add_warnings(page, evaluation);
  add_routing(page, evaluation.routing);
  add_other_scores(page, evaluation);
  add_certainty(page, evaluation);
  if (evaluation.examples > 0) add_confidence(page, evaluation);
  for (auto first = evaluation.groups.begin(); first != evaluation.groups.end();) {
    const auto end = std::find_if(first, evaluation.groups.end(),
                                  [&](const GroupScore& group) { return group.field != first->field; });
    add_groups(page, {first, end});
    first = end;
  }
  if (!evaluation.routes.empty()) add_routes(page, evaluation.routes);
  if (!evaluation.confusions.empty()) add_confusions(page, evaluation.confusions);
  if (!evaluation.mistakes.empty()) add_mistakes(page, evaluation.mistakes, examples);
  return page.html();
}

}  // namespace turnout
