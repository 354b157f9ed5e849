#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/tables.h"
#include "analysis/report/plots.h"
#include "base/number.h"

namespace turnout {

using namespace analysis;

namespace {

Spread accuracy_of(const TestScores& test) {
  const auto found = test.scores.find("accuracy");
  return found == test.scores.end() ? Spread{NAN, 0} : found->second;
}

std::optional<double> number_of(const Standing& standing, const std::string& key) {
  const auto label = standing.labels.find(key);
  if (label == standing.labels.end()) return std::nullopt;
  return to_number<double>(label->second);
}

// The labels that take two or more numbers, with those numbers.
std::map<std::string, std::set<double>> sweeps_of(const Comparison& comparison) {
  std::map<std::string, std::set<double>> sweeps;
  for (const Standing& standing : comparison.standings) {
    for (const auto& [key, text] : standing.labels) {
      if (const auto number = number_of(standing, key)) sweeps[key].insert(*number);
    }
  }
  std::erase_if(sweeps, [](const auto& sweep) { return sweep.second.size() < 2; });
  return sweeps;
}

// A contender that the sweep does not touch is a level line.
std::string sweep_plot(const Comparison& comparison, std::size_t test, const std::string& key,
                       const std::set<double>& values) {
  std::vector<Series> lines;
  for (const Standing& standing : comparison.standings) {
    std::map<std::string, std::string> others = standing.labels;
    const std::optional<double> x = number_of(standing, key);
    if (x) others.erase(key);
    const std::string name = others.empty() ? standing.info.method : name_of(others);
    const auto found = std::ranges::find(lines, name, &Series::name);
    Series& line = found != lines.end() ? *found : lines.emplace_back(Series{name});
    const auto [mean, deviation, seeds] = accuracy_of(standing.tests[test]);
    if (x) line.points.push_back({*x, mean, deviation});
    if (!x && line.points.empty()) line.points = {{*values.begin(), mean}, {*values.rbegin(), mean}};
    std::ranges::sort(line.points, {}, &Point::x);
  }
  const bool spans_much = *values.begin() > 0 && *values.rbegin() >= 16 * *values.begin();
  return line_plot(fmt::format("{}: accuracy by {}", comparison.standings[0].tests[test].test, key),
                   {.label = key, .log = spans_much}, {.label = "accuracy", .percent = true}, lines);
}

std::string accuracy_plot(const Comparison& comparison, std::size_t test) {
  std::vector<std::string> names;
  Bars bars;
  for (const Standing& standing : comparison.standings) {
    names.push_back(name_of(standing));
    bars.values.push_back(accuracy_of(standing.tests[test]).mean);
    bars.errors.push_back(accuracy_of(standing.tests[test]).deviation);
  }
  return bar_plot(comparison.standings[0].tests[test].test, names,
                  {.label = "accuracy", .percent = true, .high = 1}, {bars});
}

std::string trade_off_plot(const Comparison& comparison) {
  Series points;
  for (const Standing& standing : comparison.standings) {
    double sum = 0;
    double sets = 0;
    for (const TestScores& test : standing.tests) {
      if (test.examples == 0) continue;
      sum += accuracy_of(test).mean;
      ++sets;
    }
    if (standing.latency)
      points.points.push_back({1e3 * standing.latency->whole, sum / sets, 0, name_of(standing)});
  }
  return scatter_plot("Accuracy against latency", {.label = "median time of one request, ms", .log = true},
                      {.label = "mean accuracy over the test sets", .percent = true}, {points});
}

}  // namespace

std::string to_html(const Comparison& comparison) {
  const std::vector<TestScores>& tests = comparison.standings.at(0).tests;
  std::vector<std::size_t> plotted;
  for (std::size_t test = 0; test < tests.size(); ++test) {
    if (tests[test].examples > 0) plotted.push_back(test);
  }
  Page page("Comparison of routers");
  page.paragraph(summary_of(comparison));
  for (const std::string& warning : comparison.warnings) page.warning(warning);
  page.heading("Accuracy");
  page.table(accuracy_table(comparison));
  for (const auto& [key, values] : sweeps_of(comparison)) {
    for (const std::size_t test : plotted) page.plot(sweep_plot(comparison, test, key, values));
  }
  for (const std::size_t test : plotted) page.plot(accuracy_plot(comparison, test));

  page.heading("Size, time and cost");
  page.paragraph(fmt::format(
      "Times are medians of one request at a time (threads: {}). The stages are those of a request that "
      "runs to the last layer; a whole one may leave early.",
      comparison.threads));
  page.table(costs_table(comparison));
  if (std::ranges::any_of(comparison.standings,
                          [](const Standing& standing) { return standing.latency.has_value(); }))
    page.plot(trade_off_plot(comparison));

  for (std::size_t test = 0; test < tests.size(); ++test) {
    page.heading(tests[test].test);
    page.table(scores_table(comparison, test));
    page.paragraph("Recall by route:");
    page.table(recall_table(comparison, test));
  }
  page.heading("As trained for the first seed");
  page.table(choices_table(comparison));
  return page.html();
}

}  // namespace turnout
