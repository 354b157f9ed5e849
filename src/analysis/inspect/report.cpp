// An inspection as text and as a page, which share its tables.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>

#include "analysis/eval/outcome_report.h"
#include "analysis/eval/routing_report.h"
#include "analysis/inspect/findings.h"
#include "analysis/report/page.h"
#include "analysis/report/plots.h"
#include "analysis/report/sections.h"
#include "base/phrases.h"
#include "base/utf8.h"
#include "turnout/inspection.h"
#include "turnout/outcomes.h"

namespace turnout {

using namespace analysis;

namespace {

std::string size_cell(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string list_routes(const std::vector<std::string>& routes) {
  constexpr std::size_t kListed = 8;
  const auto name = [](const std::string& route) { return excerpt(route, 40); };
  return fmt::format("{}: {}", routes.size(), first_few(routes, kListed, name));
}

Table router_table(const Inspection& inspection) {
  const RouterInfo& info = inspection.info;
  std::string settings;
  for (const auto& [key, value] : info.settings) {
    settings += fmt::format("{}{}={}", settings.empty() ? " (" : ", ", key, value);
  }
  Table table;
  const auto add = [&table](const char* name, const std::string& text) {
    table.rows.push_back({name, text});
  };
  add("method", info.method + settings + (settings.empty() ? "" : ")"));
  add("model", inspection.stages.empty()
                   ? info.model
                   : fmt::format("{} (to layer {}, {}, up to {} tokens)", info.model, info.layers,
                                 info.precision == Precision::kInt8 ? "int8" : "f32", info.max_tokens));
  add("routes", list_routes(info.routes));
  std::vector<std::string> guarded;
  for (const RouteDetails& route : info.details) {
    if (route.min_confidence) guarded.push_back(route.name);
  }
  if (!guarded.empty()) add("guarded", list_routes(guarded));
  add("examples", info.outcomes
                      ? fmt::format("{}, {} truncated", counted(info.examples, "prompt"), info.truncated)
                      : fmt::format("{} of routes, {} of no route, {} truncated", info.examples,
                                    info.negatives, info.truncated));
  if (info.traffic > 0) add("traffic", fmt::format("learned from {} unlabelled requests", info.traffic));
  if (const std::optional<Rate> wrong = routing_scores(info.sample_routing).wrong_among_routed) {
    add("measured", fmt::format("{} wrong among {} routed requests drawn at random (95% interval {} to {})",
                                percent_cell(wrong->share), wrong->total, percent_cell(wrong->low),
                                percent_cell(wrong->high)));
  }
  if (const std::optional<Rate> right = routing_scores(info.held_out_routing).routed_right)
    add("routed right", fmt::format("{} of {} held-out examples", share_cell(right), right->total));
  if (const std::optional<Rate> stopped = routing_scores(info.near_miss_routing).stopped)
    add("stopped", fmt::format("{} of {} simulated near misses", share_cell(stopped), stopped->total));
  if (info.held_out > 0) {
    add("accuracy",
        fmt::format("{} on {} held-out examples", percent_cell(info.held_out_accuracy), info.held_out));
  }
  if (info.validated > 0) {
    add("validated",
        fmt::format("{} on {} examples", percent_cell(info.validation_accuracy), info.validated));
  }
  if (info.held_out_early > 0) {
    add("early", percent_cell(info.held_out_early) + " of the held-out examples leave before the last layer");
  }
  if (info.budget) {
    std::string remark = info.budget->promised ? "" : " (asked for, but not promised)";
    if (remark.empty() && info.unfitted > 0)
      remark = fmt::format(" (measured {} ago)", counted(info.unfitted, "change"));
    add("budget",
        fmt::format("at most {:g}% of routed requests go wrong{}", 100 * info.budget->max_error, remark));
  }
  std::size_t bytes = 0;
  for (const StageInfo& stage : inspection.stages) bytes += stage.bytes;
  if (bytes > 0) {
    add("size",
        fmt::format("{} of stages, {} of examples", size_cell(bytes), size_cell(inspection.example_bytes)));
  }
  add("version", info.version);
  return table;
}

Table stage_table(const Inspection& inspection) {
  Table table{{"stage", "to layer", "features", "parameters", "size"}};
  for (const StageInfo& stage : inspection.stages) {
    table.rows.push_back({stage.head, std::to_string(stage.layer), std::to_string(stage.features),
                          std::to_string(stage.parameters), size_cell(stage.bytes)});
  }
  return table;
}

Table cosine_table(const Geometry& geometry) {
  Table table{
      {"whitening", "cosine within", "between", "gap", "dimensions", "variance in top 1", "top 3", "top 10"}};
  for (const auto& [name, space] : {std::pair("before", &geometry.before), {"after", &geometry.after}}) {
    const auto top = [&shares = space->spectrum](std::ptrdiff_t count) {
      return percent_cell(
          std::accumulate(shares.begin(), shares.begin() + std::min(count, std::ssize(shares)), 0.));
    };
    table.rows.push_back({name, decimal_cell(space->within, 4), decimal_cell(space->between, 4),
                          decimal_cell(space->gap, 4), std::to_string(space->dimensions), top(1), top(3),
                          top(10)});
  }
  return table;
}

// The pairs of routes that are most alike after whitening.
Table closest_table(const Geometry& geometry, std::size_t pairs) {
  std::vector<std::tuple<double, std::size_t, std::size_t>> order;
  for (std::size_t a = 0; a < geometry.routes.size(); ++a) {
    for (std::size_t b = a + 1; b < geometry.routes.size(); ++b) {
      order.emplace_back(-*geometry.after.similarity[a][b], a, b);
    }
  }
  std::ranges::sort(order);
  order.resize(std::min(order.size(), pairs));
  Table table{{"cosine before", "after", "closest routes"}};
  for (const auto& [negated, a, b] : order) {
    table.rows.push_back({decimal_cell(geometry.before.similarity[a][b]), decimal_cell(-negated),
                          excerpt(geometry.routes[a]) + " and " + excerpt(geometry.routes[b])});
  }
  return table;
}

Table norm_table(const Geometry& geometry) {
  Table table{{"token norms", "layer", "mean", "deviation", "skewness", "first token"}};
  for (const char* site : {"hidden", "query"}) {
    for (const TokenNorms& norms : geometry.token_norms) {
      if (norms.site != site) continue;
      const auto cell = [&](double value) { return norms.tokens > 0 ? decimal_cell(value) : "-"; };
      table.rows.push_back({norms.site, std::to_string(norms.layer), cell(norms.mean), cell(norms.deviation),
                            cell(norms.skewness), decimal_cell(norms.first_token)});
    }
  }
  return table;
}

constexpr std::size_t kPairsOnPage = 15;
constexpr int kLayersDrawn = 4;

Series spectrum_series(const char* name, const Space& space, bool cumulative) {
  Series series{name};
  double sum = 0;
  for (const double share : space.spectrum) {
    sum += share;
    series.points.push_back({static_cast<double>(series.points.size() + 1), cumulative ? sum : share});
  }
  return series;
}

void add_cosines(Page& page, const Geometry& geometry) {
  page.heading("Cosines and spectrum");
  page.paragraph(
      "The gap is the mean cosine of two examples of one route, less that of examples of two routes. Near 0, "
      "the vectors crowd into a cone in which a cosine cannot tell the routes apart.");
  page.table(cosine_table(geometry));
  const std::size_t listed = std::max(geometry.before.spectrum.size(), geometry.after.spectrum.size());
  const Axis components{.label = "principal component", .low = 0, .high = static_cast<double>(listed + 1)};
  for (const bool cumulative : {false, true}) {
    page.plot(
        line_plot(cumulative ? "Variance in the first components together" : "Variance in each component",
                  components, {.label = "share of variance", .percent = true, .low = 0},
                  {spectrum_series("before whitening", geometry.before, cumulative),
                   spectrum_series("after", geometry.after, cumulative)}));
  }
}

// Each route is followed by the one most like the last few, so that families of routes show as blocks.
std::vector<std::size_t> alike_together(const Space& space) {
  constexpr double kMemory = 0.7;
  std::vector<std::size_t> order(space.similarity.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> pull(order.size());
  for (auto next = order.begin() + 1; next < order.end(); ++next) {
    for (auto rest = next; rest < order.end(); ++rest) {
      pull[*rest] = kMemory * pull[*rest] + *space.similarity[next[-1]][*rest];
    }
    std::iter_swap(next,
                   std::ranges::max_element(next, order.end(), {}, [&](std::size_t i) { return pull[i]; }));
  }
  return order;
}

void add_maps(Page& page, const Geometry& geometry) {
  page.heading("Route by route");
  page.paragraph(
      "The mean cosine between the examples of each pair of routes, with alike routes placed together. "
      "Routes that are easy to tell apart show as a bright diagonal alone. Each map has its own scale.");
  const std::vector<std::size_t> order = alike_together(geometry.after);
  std::vector<std::string> names;
  names.reserve(order.size());
  for (const std::size_t route : order) names.push_back(geometry.routes[route]);
  for (const auto& [title, space] :
       {std::pair("Before whitening", &geometry.before), {"After whitening", &geometry.after}}) {
    // The scale takes in 0, so that cosines that are all alike look alike.
    Axis colour{.label = fmt::format("mean cosine, {} by {} routes", names.size(), names.size()),
                .low = 0,
                .high = 0};
    std::vector<double> cells;
    for (const std::size_t a : order) {
      for (const std::size_t b : order) {
        const std::optional<double>& cell = space->similarity[a][b];
        cells.push_back(cell.value_or(NAN));
        colour.low = std::min(*colour.low, cell.value_or(0));
        colour.high = std::max(*colour.high, cell.value_or(0));
      }
    }
    page.plot(heat_map(title, names, names, cells, colour));
  }
  if (names.size() > 1) page.table(closest_table(geometry, kPairsOnPage));
}

const char* name_of(std::string_view site) {
  return site == "hidden" ? "Hidden state" : "Query projection";
}

std::string norms_by_layer(const Geometry& geometry, std::string_view site) {
  Series others{"other tokens, with deviation"};
  Series first{"first token"};
  for (const TokenNorms& norms : geometry.token_norms) {
    if (norms.site != site) continue;
    const auto layer = static_cast<double>(norms.layer);
    if (norms.tokens > 0) others.points.push_back({layer, norms.mean, norms.deviation});
    first.points.push_back({layer, norms.first_token});
  }
  return line_plot(fmt::format("{}, by layer", name_of(site)), {"layer"}, {.label = "mean norm", .log = true},
                   {others, first});
}

std::string norm_histogram(const TokenNorms& norms) {
  constexpr int kSteps = 80;
  Histogram density{"tokens", norms.edges};
  for (std::size_t i = 0; i < norms.counts.size(); ++i) {
    density.heights.push_back(static_cast<double>(norms.counts[i]) / static_cast<double>(norms.tokens) /
                              (norms.edges[i + 1] - norms.edges[i]));
  }
  Series gaussian{"Gaussian of the same mean and deviation"};
  for (int step = 0; step <= kSteps; ++step) {
    const double x = std::lerp(norms.edges.front(), norms.edges.back(), static_cast<double>(step) / kSteps);
    const double z = (x - norms.mean) / norms.deviation;
    gaussian.points.push_back(
        {x, std::exp(-z * z / 2) / (norms.deviation * std::sqrt(2 * std::numbers::pi))});
  }
  return histogram_plot(fmt::format("{}, layer {}", name_of(norms.site), norms.layer), {"norm"}, {"density"},
                        {density}, gaussian);
}

void add_norms(Page& page, const Geometry& geometry) {
  if (geometry.token_norms.empty()) return;
  page.heading("Token norms");
  page.paragraph(
      "A token's norm is |y| / \u221Ad. NormStat takes these to be Gaussian at each layer. The first token "
      "of a prompt is an attention sink, and is kept apart.");
  if (geometry.layer > 0) {
    for (const char* site : {"hidden", "query"}) page.plot(norms_by_layer(geometry, site));
  }
  for (const TokenNorms& norms : geometry.token_norms) {
    bool is_drawn = geometry.layer == 0;
    for (int i = 0; i < kLayersDrawn; ++i)
      is_drawn |= norms.layer == 1 + i * (geometry.layer - 1) / (kLayersDrawn - 1);
    if (is_drawn && norms.tokens > 0) page.plot(norm_histogram(norms));
  }
  page.table(norm_table(geometry));
}

}  // namespace

std::string to_text(const Inspection& inspection) {
  constexpr std::size_t kListedPairs = 5;
  std::string text = table_text(router_table(inspection));
  if (inspection.info.outcomes) text += to_text(*inspection.info.outcomes) + '\n';
  if (inspection.advice) text += to_text(*inspection.advice) + '\n';
  if (inspection.traffic) text += to_text(*inspection.traffic) + '\n';
  if (inspection.advice || inspection.traffic) text += "Geometry\n\n";
  text += table_text(stage_table(inspection));
  for (const std::string& note : inspection.notes) text += printable(note) + '\n';
  if (const std::optional<Geometry>& geometry = inspection.geometry) {
    text += '\n' + table_text(cosine_table(*geometry)) + table_text(closest_table(*geometry, kListedPairs));
    if (!geometry->token_norms.empty()) text += table_text(norm_table(*geometry));
    text.pop_back();
  }
  return text;
}

std::string to_html(const Inspection& inspection, std::string_view title) {
  Page page(title);
  page.table(router_table(inspection));
  if (!inspection.stages.empty()) page.table(stage_table(inspection));
  if (inspection.info.outcomes) add_sections(page, std::array{section_of(*inspection.info.outcomes)});
  if (inspection.advice) add_sections(page, sections_of(*inspection.advice, kPageLimits));
  if (inspection.traffic) add_sections(page, sections_of(*inspection.traffic, kPageLimits));
  if (inspection.advice || inspection.traffic) page.heading("Geometry");
  for (const std::string& note : inspection.notes) page.paragraph(note);
  if (inspection.geometry) {
    add_cosines(page, *inspection.geometry);
    add_maps(page, *inspection.geometry);
    add_norms(page, *inspection.geometry);
  }
  return page.html();
}

}  // namespace turnout
