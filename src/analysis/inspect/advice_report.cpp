#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/inspect/findings.h"
#include "base/json.h"
#include "base/phrases.h"
#include "base/utf8.h"
#include "routing/text/recipe.h"

namespace turnout {

using namespace analysis;

namespace {

constexpr std::size_t kRouteBytes = 60;

std::string label_cell(const Example& example) {
  return example.route ? excerpt(*example.route, kRouteBytes) : "(none)";
}

std::string text_cell(const Example& example, const Limits& limits) {
  return excerpt(routing::text_of(example.request), limits.text_bytes);
}

// Drops the column "where" if it is empty, as it is for the examples that a router stores.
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

// "on / off", with the words of the sample's own route first.
std::string words_cell(const Overlap& overlap) {
  constexpr std::size_t kWordsBytes = 30;
  if (overlap.is_duplicate) return "(nothing)";
  if (overlap.first_words.empty() && overlap.second_words.empty()) return "-";
  const auto list = [&](bool of_first) {
    const std::vector<std::string>& words = of_first ? overlap.first_words : overlap.second_words;
    return words.empty() ? "-" : excerpt(fmt::to_string(fmt::join(words, ", ")), kWordsBytes);
  };
  const bool starts_with_first = overlap.sample.route == overlap.first;
  return list(starts_with_first) + " / " + list(!starts_with_first);
}

Section overlap_section(const Advice& advice, const Limits& limits) {
  Section section{fmt::format("Routes that overlap: {}", counted(advice.overlaps.size(), "pair")),
                  {"When held out, examples of one are taken for the other's."},
                  {{"confused", "route", "and route", "told apart by", "for example"}}};
  for (const Overlap& overlap : advice.overlaps) {
    // The sample's own route comes first.
    const std::string& other = overlap.sample.route == overlap.first ? overlap.second : overlap.first;
    section.table.rows.push_back({fmt::format("{} of {}", overlap.confused, overlap.examples),
                                  label_cell(overlap.sample), excerpt(other, kRouteBytes),
                                  words_cell(overlap), text_cell(overlap.sample, limits)});
  }
  keep_rows(section, limits.routes);
  const auto has_words = [](const std::vector<std::string>& row) { return row[3] != "-"; };
  if (std::ranges::none_of(section.table.rows, has_words)) drop_columns(section.table, 3, 1);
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

OrderedJson json_example(const Example& example) {
  OrderedJson json = json_text_and_place(example);
  json["label"] = example.route;
  return json;
}

OrderedJson json_mislabel(const Mislabel& mislabel) {
  OrderedJson json = json_example(mislabel.example);
  json["suggested"] = mislabel.suggested;
  json["probability"] = static_cast<float>(mislabel.probability);
  return json;
}

OrderedJson json_conflict(const Conflict& conflict) {
  return {{"examples", json_array(conflict.examples, json_example)}};
}

OrderedJson json_overlap(const Overlap& overlap) {
  return {{"routes", OrderedJson::array({overlap.first, overlap.second})},
          {"examples", overlap.examples},
          {"confused", overlap.confused},
          {"sample", json_example(overlap.sample)},
          {"is_duplicate", overlap.is_duplicate},
          {"words", OrderedJson::array({overlap.first_words, overlap.second_words})}};
}

OrderedJson json_thin(const ThinRoute& thin) {
  return {{"route", thin.route}, {"examples", thin.examples}, {"wanted", thin.wanted}};
}

}  // namespace

std::vector<Section> analysis::sections_of(const Advice& advice, const Limits& limits) {
  std::vector<Section> sections;
  if (!advice.mislabels.empty()) sections.push_back(mislabel_section(advice, limits));
  if (!advice.conflicts.empty()) sections.push_back(conflict_section(advice, limits));
  if (!advice.overlaps.empty()) sections.push_back(overlap_section(advice, limits));
  if (!advice.thin_routes.empty()) sections.push_back(thin_section(advice, limits));
  sections.push_back(steps_section(advice));
  return sections;
}

std::string to_text(const Advice& advice) {
  return sections_text(sections_of(advice, kTerminalLimits));
}

std::string to_json(const Advice& advice) {
  return dump_json(OrderedJson{{"examples", advice.examples},
                               {"checked", advice.checked},
                               {"mislabels", json_array(advice.mislabels, json_mislabel)},
                               {"conflicts", json_array(advice.conflicts, json_conflict)},
                               {"overlaps", json_array(advice.overlaps, json_overlap)},
                               {"thin_routes", json_array(advice.thin_routes, json_thin)},
                               {"next_steps", advice.next_steps},
                               {"notes", advice.notes}});
}

}  // namespace turnout
