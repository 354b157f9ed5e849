#include "analysis/eval/outcome_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "analysis/report/plots.h"
#include "base/phrases.h"
#include "base/utf8.h"
#include "routing/format/outcome_info.h"
#include "turnout/outcomes.h"

namespace turnout::analysis {
namespace {

std::string span_cell(double low, double high) {
  return fmt::format("{} to {}", percent_cell(low), percent_cell(high));
}

// Luck can put a share above all of the best model's quality, which is nothing to announce.
DialPoint headline_of(DialPoint point) {
  for (double* share : {&point.kept, &point.kept_low, &point.kept_high}) *share = std::min(*share, 1.0);
  return point;
}

// Three digits of the dearest cost, and no exponent, so that a column lines up.
Table model_table(std::span<const ModelSummary> models, const std::string& best) {
  const double dearest = std::ranges::max(models, {}, &ModelSummary::cost).cost;
  const int places =
      dearest > 0 ? std::clamp(3 - static_cast<int>(std::floor(std::log10(dearest))), 0, 12) : 0;
  Table table{{"outcomes", "quality", "cost", "share", "model"}};
  for (const ModelSummary& model : models) {
    table.rows.push_back({std::to_string(model.outcomes), percent_cell(model.quality),
                          decimal_cell(model.cost, places), percent_cell(model.share),
                          excerpt(model.model) + (model.model == best ? " (the best)" : "")});
  }
  return table;
}

Section result_section(const OutcomeEvaluation& found) {
  const DialPoint at = headline_of(found.at_dial);
  Section section{
      fmt::format("At a quality of {:g}, on {}", at.dial, counted(found.prompts, "prompt")),
      {fmt::format("It keeps {} of the quality of {} (95% interval {}), and saves {} of its cost ({}).",
                   percent_cell(at.kept), excerpt(found.best_model), span_cell(at.kept_low, at.kept_high),
                   percent_cell(at.saving), span_cell(at.saving_low, at.saving_high))},
      model_table(found.models, found.best_model)};
  if (found.unfamiliar > 0) {
    section.sentences.push_back(
        fmt::format("The best model got {} for being unlike any that the router has seen.",
                    counted(found.unfamiliar, "prompt")));
  }
  section.sentences.insert(section.sentences.end(), found.notes.begin(), found.notes.end());
  return section;
}

Section baseline_section(const OutcomeEvaluation& found) {
  const std::string kept = percent_cell(found.at_dial.kept);
  Section section{"Against other ways to choose",
                  {"Each baseline is tuned on these very prompts, to keep as much as the router does."},
                  {{"kept", "saving", "choice"},
                   {{kept, percent_cell(found.at_dial.saving), "this router"},
                    {percent_cell(1), percent_cell(0), "the best model alone"}}}};
  for (const OutcomeBaseline& baseline : found.baselines) {
    // One that saves most at a higher quality need not come down to the router's.
    const TradeOff reached =
        baseline.saving ? TradeOff{std::max(found.at_dial.kept, baseline.curve[0].kept), *baseline.saving}
                        : baseline.curve.back();
    section.table.rows.push_back({percent_cell(reached.kept), percent_cell(reached.saving),
                                  baseline.name + (baseline.saving ? "" : " (it can keep no more)")});
  }
  if (found.apgr) {
    section.sentences.push_back(
        fmt::format("APGR is {}, against {} for length alone and 0.5 for a random mix.",
                    decimal_cell(found.apgr), decimal_cell(found.length_apgr)));
  }
  return section;
}

// The settings that people use, and the one below which nothing changes.
std::set<double, std::greater<>> usual_dials(const OutcomeEvaluation& found) {
  std::set<double, std::greater<>> dials{1, 0.99, 0.98, 0.97, 0.95, 0.9, found.curve.back().dial};
  for (const double dial : {0.85, 0.8, 0.7, 0.6, 0.5}) {
    if (dial > found.curve.back().dial) dials.insert(dial);
  }
  return dials;
}

Section dial_section(const OutcomeEvaluation& found, bool with_every_point) {
  constexpr std::size_t kModelsNamed = 3;
  Section section{"The whole dial", {}, {{"dial", "kept", "95% interval", "saving", "largest shares"}}};
  auto dials = usual_dials(found);
  if (with_every_point) {
    for (const DialPoint& point : found.curve) dials.insert(point.dial);
  }
  std::size_t i = 0;
  for (const double dial : dials) {
    // A point of the curve holds down to the next one.
    while (i + 1 < found.curve.size() && found.curve[i + 1].dial >= dial) ++i;
    const DialPoint& point = found.curve[i];
    std::vector<std::pair<double, std::string>> shares;
    for (std::size_t model = 0; model < point.shares.size(); ++model) {
      if (point.shares[model] > 0) shares.emplace_back(point.shares[model], found.models[model].model);
    }
    std::ranges::sort(shares, std::greater());
    const auto describe = [](const auto& share) {
      return fmt::format("{} {:.0f}%", excerpt(share.second, 24), 100 * share.first);
    };
    section.table.rows.push_back({decimal_cell(dial), percent_cell(point.kept),
                                  span_cell(point.kept_low, point.kept_high), percent_cell(point.saving),
                                  first_few(shares, kModelsNamed, describe)});
  }
  return section;
}

std::string trade_off_plot(const OutcomeEvaluation& found, bool with_oracle) {
  const auto point_of = [](double kept, double saving) { return Point{1 - saving, kept}; };
  std::vector<Series> series{{"this router"}};
  for (const DialPoint& point : found.curve) series[0].points.push_back(point_of(point.kept, point.saving));
  const DialPoint& at = found.at_dial;
  series.push_back({"the dial now", {{1 - at.saving, at.kept, at.kept_high - at.kept}}});
  series.push_back({"the best model", {{1, 1, 0, excerpt(found.best_model)}}});
  for (const OutcomeBaseline& baseline : found.baselines) {
    if (baseline.name == "oracle" && !with_oracle) continue;
    Series& line = series.emplace_back(Series{baseline.name, {}, baseline.name == "random mix"});
    for (const auto& [kept, saving] : baseline.curve) line.points.push_back(point_of(kept, saving));
  }
  return line_plot(with_oracle ? "Beside the oracle" : "Quality against cost",
                   {.label = "cost, as a share of the best model's", .percent = true, .low = 0},
                   {.label = "quality kept", .percent = true}, series);
}

std::string share_plot(const OutcomeEvaluation& found) {
  constexpr double kVisibleShare = 0.02;
  std::vector<Series> series;
  for (std::size_t model = 0; model < found.models.size(); ++model) {
    Series line{excerpt(found.models[model].model)};
    for (const DialPoint& point : found.curve) line.points.push_back({point.dial, point.shares[model]});
    if (std::ranges::max(line.points, {}, &Point::y).y >= kVisibleShare) series.push_back(std::move(line));
  }
  return line_plot("Each model's share", {.label = "dial", .high = 1},
                   {.label = "share of the prompts", .percent = true, .low = 0, .high = 1}, series);
}

OrderedJson json_of_point(const DialPoint& point, std::span<const ModelSummary> models) {
  OrderedJson shares = OrderedJson::object();
  for (std::size_t model = 0; model < models.size(); ++model)
    shares[models[model].model] = point.shares[model];
  return {{"dial", point.dial},     {"quality", point.quality},       {"cost", point.cost},
          {"kept", point.kept},     {"kept_low", point.kept_low},     {"kept_high", point.kept_high},
          {"saving", point.saving}, {"saving_low", point.saving_low}, {"saving_high", point.saving_high},
          {"shares", shares}};
}

OrderedJson json_of_baseline(const OutcomeBaseline& baseline) {
  const auto json_of = [](const TradeOff& point) -> OrderedJson {
    return {{"kept", point.kept}, {"saving", point.saving}};
  };
  return {
      {"name", baseline.name}, {"saving", baseline.saving}, {"curve", json_array(baseline.curve, json_of)}};
}

}  // namespace

Section section_of(const OutcomeInfo& info) {
  return {fmt::format("At a quality of {:g}, on held-out prompts", info.quality),
          {fmt::format("It keeps {} of the quality of {} (95% interval {}), and saves {} of its cost.",
                       percent_cell(info.kept), excerpt(info.best_model),
                       span_cell(info.kept_low, info.kept_high), percent_cell(info.saving))},
          model_table(info.models, info.best_model)};
}

}  // namespace turnout::analysis

namespace turnout {

std::string to_text(const OutcomeInfo& info) {
  return analysis::sections_text(std::array{analysis::section_of(info)});
}

std::string to_text(const OutcomeEvaluation& evaluation) {
  using namespace analysis;
  return sections_text(std::array{result_section(evaluation), baseline_section(evaluation),
                                  dial_section(evaluation, /*with_every_point=*/false)});
}

std::string to_html(const OutcomeEvaluation& evaluation, std::string_view title) {
  using namespace analysis;
  const DialPoint at = headline_of(evaluation.at_dial);
  Page page(title);
  page.headlines({{"dial", fmt::format("{:g}", at.dial)},
                  {"quality kept", percent_cell(at.kept), span_cell(at.kept_low, at.kept_high)},
                  {"saving", percent_cell(at.saving), span_cell(at.saving_low, at.saving_high)}});
  page.plot(trade_off_plot(evaluation, false));
  // The oracle lies so far above the rest that it would squeeze them together.
  if (!evaluation.estimated) page.plot(trade_off_plot(evaluation, true));
  page.plot(share_plot(evaluation));
  add_sections(page, std::array{result_section(evaluation), baseline_section(evaluation),
                                dial_section(evaluation, /*with_every_point=*/true)});
  return page.html();
}

std::string to_json(const OutcomeEvaluation& evaluation) {
  const auto json_point = [&](const DialPoint& point) {
    return analysis::json_of_point(point, evaluation.models);
  };
  OrderedJson json = json_point(evaluation.at_dial);
  json.update(OrderedJson{{"prompts", evaluation.prompts},
                          {"estimated", evaluation.estimated},
                          {"best_model", evaluation.best_model},
                          {"models", json_array(evaluation.models, routing::json_of_model)},
                          {"curve", json_array(evaluation.curve, json_point)},
                          {"baselines", json_array(evaluation.baselines, analysis::json_of_baseline)},
                          {"apgr", evaluation.apgr},
                          {"length_apgr", evaluation.length_apgr},
                          {"unfamiliar", evaluation.unfamiliar},
                          {"also_in_training", evaluation.also_in_training},
                          {"notes", evaluation.notes}});
  return dump_json(json);
}

}  // namespace turnout
