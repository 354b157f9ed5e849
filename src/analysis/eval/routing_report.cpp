#include "analysis/eval/routing_report.h"

#include <fmt/core.h>

#include <cmath>

#include "analysis/report/page.h"

namespace turnout::analysis {

std::string rate_key(const RoutingFigure& figure) {
  return std::string(figure.key) + "_rate";
}

std::string share_cell(const std::optional<Rate>& rate) {
  return rate ? percent_cell(rate->share) : "-";
}

std::string interval_cell(const std::optional<Rate>& rate) {
  return rate ? percent_cell(rate->low) + " to " + percent_cell(rate->high) : "-";
}

std::string short_interval_cell(const std::optional<Rate>& rate) {
  return rate ? fmt::format("{:.0f}-{:.0f}", std::floor(100 * rate->low), std::ceil(100 * rate->high)) : "-";
}

std::string meaning_of(const RoutingFigure& figure, const std::optional<Rate>& rate) {
  return rate ? fmt::format("{} of {} {}", rate->count, rate->total, figure.meaning)
              : fmt::format("not measured: {}", figure.if_absent);
}

OrderedJson routing_json(const RoutingCounts& counts) {
  const RoutingScores scores = routing_scores(counts);
  OrderedJson json;
  for (const RoutingFigure& figure : kRoutingFigures) {
    const std::optional<Rate>& rate = scores.*figure.rate;
    const auto part = [&](double Rate::* member) {
      return rate ? std::optional(*rate.*member) : std::nullopt;
    };
    const std::string key = figure.key;
    json[key] = rate ? rate->count : 0;
    json[rate_key(figure)] = part(&Rate::share);
    json[key + "_low"] = part(&Rate::low);
    json[key + "_high"] = part(&Rate::high);
  }
  json["balanced"] = scores.balanced;
  return json;
}

}  // namespace turnout::analysis

namespace turnout {

std::string to_text(const RoutingCounts& counts) {
  const RoutingScores scores = routing_scores(counts);
  std::string text;
  for (const analysis::RoutingFigure& figure : analysis::kRoutingFigures) {
    const std::optional<Rate>& rate = scores.*figure.rate;
    text +=
        fmt::format("{:<18} {:>7}  {}{}\n", figure.name, analysis::share_cell(rate), meaning_of(figure, rate),
                    rate ? fmt::format(" (95% interval {})", analysis::interval_cell(rate)) : "");
  }
  return text;
}

std::string to_text(const RoutingCounts& before, const RoutingCounts& after) {
  const auto cells = [](const std::optional<Rate>& rate) {
    return fmt::format("{:>6} {:<8}", analysis::share_cell(rate),
                       rate ? fmt::format("({})", analysis::short_interval_cell(rate)) : "");
  };
  const RoutingScores was = routing_scores(before);
  const RoutingScores is = routing_scores(after);
  std::string text =
      fmt::format("{:<18}  {:<15}  {:<15}  (95% intervals are in brackets)\n", "", "before", " after");
  for (const analysis::RoutingFigure& figure : analysis::kRoutingFigures) {
    text += fmt::format("{:<18}  {}  {}  {}\n", figure.name, cells(was.*figure.rate), cells(is.*figure.rate),
                        meaning_of(figure, is.*figure.rate));
  }
  return text;
}

}  // namespace turnout
