// A comparison as text and as a page, which share its tables.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "analysis/eval/routing_report.h"
#include "analysis/report/page.h"
#include "analysis/report/plots.h"
#include "base/number.h"
#include "base/utf8.h"
#include "turnout/comparison.h"

namespace turnout {

using namespace analysis;

namespace {

constexpr std::size_t kFewRoutes = 10;

std::string cell(const Spread& spread, const Comparison& comparison) {
  const std::string mean = fmt::format("{:.1f}", 100 * spread.mean);
  const std::string text = spread.seeds > 1 ? fmt::format("{} ± {:.1f}", mean, 100 * spread.deviation) : mean;
  return std::cmp_less(spread.seeds, comparison.seeds) ? fmt::format("{} ({})", text, spread.seeds) : text;
}

std::string cell(const std::map<std::string, Spread>& scores, const std::string& name,
                 const Comparison& comparison) {
  const auto found = scores.find(name);
  return found == scores.end() ? "-" : cell(found->second, comparison);
}

std::set<std::string> routes_tested(const Comparison& comparison, std::size_t test) {
  std::set<std::string> routes;
  for (const Standing& standing : comparison.standings) {
    for (const auto& [route, recall] : standing.tests[test].recall) routes.insert(route);
  }
  return routes;
}

Table transposed(const Table& table, const std::string& corner) {
  Table turned{{corner}};
  for (const std::vector<std::string>& row : table.rows) turned.header.push_back(row[0]);
  for (std::size_t column = 1; column < table.header.size(); ++column) {
    std::vector<std::string>& cells = turned.rows.emplace_back(1, table.header[column]);
    for (const std::vector<std::string>& row : table.rows) cells.push_back(row[column]);
  }
  return turned;
}

// The first `left` columns are aligned to the left.
std::string as_text(std::string_view title, Table table, std::size_t left = 1) {
  table.rows.insert(table.rows.begin(), table.header);
  std::vector<std::size_t> widths(table.header.size());
  for (std::vector<std::string>& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], display_width(row[i]));
    }
  }
  std::string text = fmt::format("\n{}\n", printable(title));
  for (const std::vector<std::string>& row : table.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - display_width(row[i]), ' ');
      text += "  " + (i < left ? row[i] + gap : gap + row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string name_from_labels(const std::map<std::string, std::string>& labels) {
  std::vector<std::string> words;
  if (labels.contains("method")) words.push_back(labels.at("method"));
  if (labels.contains("model")) {
    const std::string& model = labels.at("model");
    words.push_back(model.substr(model.rfind('/', model.size() - 2) + 1));
  }
  for (const auto& [key, value] : labels) {
    if (key != "method" && key != "model") words.push_back(fmt::format("{}={}", key, value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

std::string summary_of(const Comparison& comparison) {
  const std::string seeds =
      comparison.seeds > 1
          ? fmt::format("Percentages are means ± deviations over {} seeds, or as many as a bracket says.",
                        comparison.seeds)
          : "Percentages are from one seed.";
  return fmt::format("{} The runs asked for {} passes of a model, and sharing left {}.", seeds,
                     comparison.prompts_asked, comparison.prompts_run);
}

constexpr const char* kRoutingLegend =
    "At each router's own thresholds: routed right is the share of requests with a route that are sent to "
    "it, "
    "stopped the share of those of no route that are not routed, and balanced their mean.";

// A row for each contender on each test set.
Table routing_table(const Comparison& comparison) {
  Table table{{"test", "contender"}};
  for (const RoutingFigure& figure : kRoutingFigures) table.header.emplace_back(figure.name);
  table.header.emplace_back("balanced");
  for (std::size_t test = 0; test < comparison.standings.at(0).tests.size(); ++test) {
    for (const Standing& standing : comparison.standings) {
      const TestScores& scored = standing.tests[test];
      std::vector<std::string>& row = table.rows.emplace_back(std::vector{scored.test, name_of(standing)});
      for (const RoutingFigure& figure : kRoutingFigures)
        row.push_back(cell(scored.scores, rate_key(figure), comparison));
      row.push_back(cell(scored.scores, "balanced", comparison));
    }
  }
  return table;
}

// A row for each contender, and a column for each test set.
Table accuracy_table(const Comparison& comparison) {
  Table table{{"contender"}};
  for (const TestScores& test : comparison.standings.at(0).tests) table.header.push_back(test.test);
  for (const Standing& standing : comparison.standings) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name_of(standing));
    for (const TestScores& test : standing.tests) row.push_back(cell(test.scores, "accuracy", comparison));
  }
  return table;
}

Table scores_table(const Comparison& comparison, std::size_t test) {
  constexpr std::array<std::pair<const char*, const char*>, 10> kColumns{
      {{"balanced_accuracy", "balanced accuracy"},
       {"top_3", "top-3"},
       {"top_5", "top-5"},
       {"top_10", "top-10"},
       {"routed_rate", "routed"},
       {"confidence_right", "sure if right"},
       {"confidence_wrong", "if wrong"},
       {"calibration_error", "calibration error"},
       {"certainty_error", "certainty error"},
       {"scope_auroc", "scope AUROC"}}};
  Table table{{"contender", "examples"}};
  for (const Standing& standing : comparison.standings)
    table.rows.push_back({name_of(standing), std::to_string(standing.tests[test].examples)});
  for (const auto& column : kColumns) {
    const auto has_it = [&](const Standing& standing) {
      return standing.tests[test].scores.contains(column.first);
    };
    if (std::ranges::none_of(comparison.standings, has_it)) continue;
    table.header.emplace_back(column.second);
    for (std::size_t i = 0; i < table.rows.size(); ++i)
      table.rows[i].push_back(cell(comparison.standings[i].tests[test].scores, column.first, comparison));
  }
  return table;
}

// A column for each route, or if they are many a row.
Table recall_table(const Comparison& comparison, std::size_t test) {
  const std::set<std::string> routes = routes_tested(comparison, test);
  Table table{{"contender"}};
  for (const std::string& route : routes) table.header.push_back(excerpt(route));
  for (const Standing& standing : comparison.standings) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name_of(standing));
    for (const std::string& route : routes)
      row.push_back(cell(standing.tests[test].recall, route, comparison));
  }
  return routes.size() > kFewRoutes ? transposed(table, "route") : table;
}

Table choices_table(const Comparison& comparison) {
  Table table{{"contender", "model", "settings", "layers", "on its folds"}};
  for (const Standing& standing : comparison.standings) {
    const RouterInfo& info = standing.info;
    std::vector<std::string> settings;
    settings.reserve(info.settings.size());
    for (const auto& [key, value] : info.settings) settings.push_back(fmt::format("{}={}", key, value));
    table.rows.push_back({name_of(standing), name_from_labels({{"model", info.model}}),
                          fmt::format("{}", fmt::join(settings, " ")), std::to_string(info.layers),
                          standing.held_out ? cell(*standing.held_out, comparison) : "-"});
  }
  return table;
}

Table costs_table(const Comparison& comparison) {
  Table table{{"contender", "parameters", "head MB", "model MB", "tokenize ms", "model ms", "transform ms",
               "head ms", "whole ms", "cost of a million"}};
  for (const Standing& standing : comparison.standings) {
    std::vector<std::string>& row = table.rows.emplace_back(
        std::vector{name_of(standing), std::to_string(standing.parameters),
                    fmt::format("{:.2f}", static_cast<double>(standing.head_bytes) / 1e6),
                    fmt::format("{:.0f}", static_cast<double>(standing.model_bytes) / 1e6)});
    for (const auto stage :
         {&Latency::tokenize, &Latency::model, &Latency::transform, &Latency::head, &Latency::whole})
      row.push_back(standing.latency ? fmt::format("{:.3f}", 1e3 * *standing.latency.*stage) : "-");
    row.push_back(standing.cost ? fmt::format("{:.3f}", *standing.cost) : "-");
  }
  return table;
}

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
    const std::string name = others.empty() ? standing.info.method : name_from_labels(others);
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

std::string name_of(const Standing& standing) {
  return standing.labels.empty() ? standing.info.method : name_from_labels(standing.labels);
}

std::string to_text(const Comparison& comparison, bool per_route) {
  std::string text = fmt::format("{}\n{}\n", summary_of(comparison), kRoutingLegend) +
                     as_text("what users get", routing_table(comparison), 2) +
                     as_text("accuracy", accuracy_table(comparison));
  const std::vector<TestScores>& tests = comparison.standings.at(0).tests;
  for (std::size_t test = 0; test < tests.size(); ++test) {
    text += as_text(tests[test].test, scores_table(comparison, test));
    if (const std::size_t routes = routes_tested(comparison, test).size();
        routes > 1 && (per_route || routes <= kFewRoutes))
      text += as_text(tests[test].test + ": recall by route", recall_table(comparison, test));
  }
  text += as_text("as trained for the first seed", choices_table(comparison), 3);
  return text +
         as_text(fmt::format("size, and the median time of one request (threads: {})", comparison.threads),
                 costs_table(comparison));
}

std::string to_html(const Comparison& comparison) {
  const std::vector<TestScores>& tests = comparison.standings.at(0).tests;
  std::vector<std::size_t> plotted;
  for (std::size_t test = 0; test < tests.size(); ++test) {
    if (tests[test].examples > 0) plotted.push_back(test);
  }
  Page page("Comparison of routers");
  page.paragraph(summary_of(comparison));
  for (const std::string& warning : comparison.warnings) page.warning(warning);
  page.heading("What users get");
  page.paragraph(kRoutingLegend);
  page.table(routing_table(comparison));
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
