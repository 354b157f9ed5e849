#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "analysis/inspect/findings.h"
#include "analysis/inspect/tables.h"
#include "analysis/report/plots.h"

namespace turnout {

using namespace analysis;

namespace {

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

std::string to_html(const Inspection& inspection, std::string_view title) {
  Page page(title);
  page.table(router_table(inspection));
  if (!inspection.stages.empty()) page.table(stage_table(inspection));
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
