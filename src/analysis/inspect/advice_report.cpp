#include <algorithm>
#include <utility>

#include "analysis/report/sections.h"
#include "base/json_text.h"
#include "base/utf8.h"
#include "routing/text/recipe.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kRouteBytes = 60;

std::string label_cell(const Example& example) {
  return example.route ? excerpt(*example.route, kRouteBytes) : "(none)";
}

std::string text_cell(const Example& example, const Limits& limits) {
  return excerpt(routing::text_of(example.request), limits.text_bytes);
}

// Stored examples came from no file.
Section without_empty_places(Section section) {
  const auto has_place = [](const std::vector<std::string>& row) { return !row[0].empty(); };
  if (std::ranges::none_of(section.table.rows, has_place)) drop_columns(section.table, 0, 1);
  return section;
}

Section mislabel_section(const Advice& advice, const Limits& limits) {
  Section section{fmt::format("Likely mislabels: {}", advice.mislabels.size()),
                  {"Judged by the other examples, each of these fits another route far better than its own."},
                  {{"where", "label", "suggested", "text"}}};
  for (const auto& [example, suggested, probability] : advice.mislabels) {
    section.table.rows.push_back({file_and_line(example), label_cell(example),
                                  excerpt(suggested, kRouteBytes), text_cell(example, limits)});
  }
  return without_empty_places(std::move(section));
}

Section conflict_section(const Advice& advice, const Limits& limits) {
  Section section{fmt::format("Duplicates with different labels: {}", advice.conflicts.size()),
                  {"A text can go to only one route."},
                  {{"where", "label", "text"}}};
  for (const Conflict& conflict : advice.conflicts) {
    for (const Example& example : conflict.examples) {
      section.table.rows.push_back({file_and_line(example), label_cell(example), text_cell(example, limits)});
    }
  }
  return without_empty_places(std::move(section));
}

Section overlap_section(const Advice& advice, const Limits& limits) {
  Section section{fmt::format("Routes that overlap: {}", counted(advice.overlaps.size(), "pair")),
                  {"When held out, examples of one are taken for the other's."},
                  {{"confused", "route", "and route", "for example"}}};
  for (const Overlap& overlap : advice.overlaps) {
    // The sample's own route comes first.
    const std::string& other = overlap.sample.route == overlap.first ? overlap.second : overlap.first;
    section.table.rows.push_back({fmt::format("{} of {}", overlap.confused, overlap.examples),
                                  label_cell(overlap.sample), excerpt(other, kRouteBytes),
                                  text_cell(overlap.sample, limits)});
  }
  keep_rows(section, limits.routes);
  return section;
}

Section thin_section(const Advice& advice, const Limits& limits) {
  Section section{fmt::format("Thin routes: {}", advice.thin_routes.size()),
                  {fmt::format("They have fewer than {} distinct examples.", advice.thin_routes[0].wanted)},
                  {{"examples", "route"}}};
  for (const ThinRoute& thin : advice.thin_routes) {
    section.table.rows.push_back({std::to_string(thin.examples), excerpt(thin.route, kRouteBytes)});
  }
  keep_rows(section, limits.routes);
  return section;
}

Section steps_section(const Advice& advice) {
  Section section{"What to do next"};
  for (const std::string& step : advice.next_steps) {
    section.sentences.push_back(fmt::format("{}. {}", section.sentences.size() + 1, step));
  }
  if (advice.checked > 0) {
    section.sentences.push_back(fmt::format("The labels of {} of {} were checked{}.", advice.checked,
                                            counted(advice.examples, "example"),
                                            advice.next_steps.empty() ? ", and nothing needs fixing" : ""));
  }
  section.sentences.insert(section.sentences.end(), advice.notes.begin(), advice.notes.end());
  return section;
}

std::string json_fields(const Example& example) {
  return fmt::format(R"({},"label":{})", json_place_and_text(example), string_or_null(example.route));
}

std::string json_example(const Example& example) {
  return '{' + json_fields(example) + '}';
}

std::string json_mislabel(const Mislabel& mislabel) {
  return fmt::format(R"({{{},"suggested":{},"probability":{}}})", json_fields(mislabel.example),
                     json_string(mislabel.suggested), static_cast<float>(mislabel.probability));
}

std::string json_conflict(const Conflict& conflict) {
  return fmt::format(R"({{"examples":{}}})", json_list(conflict.examples, json_example));
}

std::string json_overlap(const Overlap& overlap) {
  return fmt::format(R"({{"routes":[{},{}],"examples":{},"confused":{},"sample":{}}})",
                     json_string(overlap.first), json_string(overlap.second), overlap.examples,
                     overlap.confused, json_example(overlap.sample));
}

std::string json_thin(const ThinRoute& thin) {
  return fmt::format(R"({{"route":{},"examples":{},"wanted":{}}})", json_string(thin.route), thin.examples,
                     thin.wanted);
}

}  // namespace

std::vector<Section> sections_of(const Advice& advice, const Limits& limits) {
  std::vector<Section> sections;
  if (!advice.mislabels.empty()) sections.push_back(mislabel_section(advice, limits));
  if (!advice.conflicts.empty()) sections.push_back(conflict_section(advice, limits));
  if (!advice.overlaps.empty()) sections.push_back(overlap_section(advice, limits));
  if (!advice.thin_routes.empty()) sections.push_back(thin_section(advice, limits));
  sections.push_back(steps_section(advice));
  return sections;
}

}  // namespace turnout::analysis

namespace turnout {

using namespace analysis;

std::string to_text(const Advice& advice) {
  return sections_text(sections_of(advice, kTerminalLimits));
}

std::string to_json(const Advice& advice) {
  return fmt::format(R"({{"examples":{},"checked":{},"mislabels":{},"conflicts":{},"overlaps":{},)"
                     R"("thin_routes":{},"next_steps":{},"notes":{}}})",
                     advice.examples, advice.checked, json_list(advice.mislabels, json_mislabel),
                     json_list(advice.conflicts, json_conflict), json_list(advice.overlaps, json_overlap),
                     json_list(advice.thin_routes, json_thin), json_list(advice.next_steps, json_string),
                     json_list(advice.notes, json_string));
}

}  // namespace turnout
