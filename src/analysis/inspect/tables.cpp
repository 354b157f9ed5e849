#include "analysis/inspect/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "analysis/report/sections.h"
#include "base/phrases.h"
#include "base/utf8.h"

namespace turnout::analysis {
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

}  // namespace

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
  add("examples", fmt::format("{} of routes, {} of no route, {} truncated", info.examples, info.negatives,
                              info.truncated));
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

}  // namespace turnout::analysis

namespace turnout {

using namespace analysis;

std::string to_text(const Inspection& inspection) {
  constexpr std::size_t kListedPairs = 5;
  std::string text = table_text(router_table(inspection)) + table_text(stage_table(inspection));
  for (const std::string& note : inspection.notes) text += printable(note) + '\n';
  if (const std::optional<Geometry>& geometry = inspection.geometry) {
    text += '\n' + table_text(cosine_table(*geometry)) + table_text(closest_table(*geometry, kListedPairs));
    if (!geometry->token_norms.empty()) text += table_text(norm_table(*geometry));
    text.pop_back();
  }
  if (inspection.advice) text += '\n' + to_text(*inspection.advice);
  if (inspection.traffic) text += '\n' + to_text(*inspection.traffic);
  return text;
}

}  // namespace turnout
