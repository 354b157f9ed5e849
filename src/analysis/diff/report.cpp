#include <array>

#include "analysis/eval/routing_report.h"
#include "analysis/report/sections.h"
#include "base/json.h"
#include "base/phrases.h"
#include "base/utf8.h"
#include "routing/text/recipe.h"
#include "turnout/difference.h"

namespace turnout {

using namespace analysis;

namespace {

using Effect = Change::Effect;

constexpr std::size_t kRouteBytes = 40;

std::string route_cell(const std::optional<std::string>& route) {
  return route ? excerpt(*route, kRouteBytes) : "(none)";
}

std::string choice_cell(const Choice& choice) {
  return choice.route || !choice.verdict ? route_cell(choice.route)
                                         : fmt::format("({})", to_string(*choice.verdict));
}

const char* name_of(Effect effect) {
  constexpr std::array kNames{"", "fixed", "broken", "still_wrong", "now_unrouted", "now_misrouted"};
  return kNames.at(static_cast<std::size_t>(effect));
}

std::string summary_of(const Difference& difference) {
  std::string text =
      fmt::format("{} of {} changed route ({}).\n", difference.changes.size(),
                  counted(difference.requests, "request"), percent_cell(difference.changed_share()));
  if (difference.unmatched > 0) {
    text += fmt::format("Left out, for want of a logged decision: {}.\n",
                        counted(difference.unmatched, "request"));
  }
  if (difference.labelled == 0) return text;
  return to_text(difference.routing_before, difference.routing_after) + '\n' + text +
         fmt::format("Gains: {} ({} fixed, {} misrouted before and not routed now).\n", difference.gains,
                     difference.fixed, difference.gains - difference.fixed) +
         fmt::format("Losses: {} ({} broken, {} not routed before and misrouted now).\n", difference.losses,
                     difference.broken, difference.losses - difference.broken);
}

Section moves_section(const Difference& difference, std::size_t listed) {
  Section section{"Moves", {}, {{"requests", "gains", "losses", "from -> to"}}};
  for (const Move& move : difference.moves) {
    section.table.rows.push_back({std::to_string(move.requests), std::to_string(move.gains),
                                  std::to_string(move.losses),
                                  route_cell(move.from) + " -> " + route_cell(move.to)});
  }
  keep_rows(section, listed);
  if (difference.labelled == 0) drop_columns(section.table, 1, 2);
  return section;
}

Section changes_section(const Difference& difference, std::size_t listed) {
  Section section{"Requests that moved", {}, {{"where", "effect", "from -> to", "text"}}};
  for (const bool losses : {true, false}) {
    for (const Change& change : difference.changes) {
      if ((change.effect == Effect::kBroken || change.effect == Effect::kNowMisrouted) != losses) continue;
      section.table.rows.push_back(
          {file_and_line(change.example), name_of(change.effect),
           choice_cell(change.before) + " -> " + choice_cell(change.after),
           excerpt(routing::text_of(change.example.request), kTerminalLimits.text_bytes)});
    }
  }
  keep_rows(section, listed);
  if (difference.labelled == 0) drop_columns(section.table, 1, 1);
  return section;
}

OrderedJson json_choice(const Choice& choice) {
  const auto name = [](Verdict verdict) { return to_string(verdict); };
  return {{"route", choice.route}, {"verdict", json_or_null(choice.verdict, name)}};
}

OrderedJson json_change(const Change& change) {
  OrderedJson json = json_text_and_place(change.example);
  json["before"] = json_choice(change.before);
  json["after"] = json_choice(change.after);
  if (change.effect == Effect::kUnlabelled) return json;
  json["label"] = change.example.route;
  json["effect"] = name_of(change.effect);
  return json;
}

OrderedJson json_move(const Move& move) {
  return {{"from", move.from},     {"to", move.to},       {"requests", move.requests}, {"fixed", move.fixed},
          {"broken", move.broken}, {"gains", move.gains}, {"losses", move.losses}};
}

OrderedJson json_difference(const Difference& difference) {
  return {
      {"requests", difference.requests},
      {"changed", difference.changes.size()},
      {"changed_rate", difference.requests > 0 ? std::optional(difference.changed_share()) : std::nullopt},
      {"unmatched", difference.unmatched},
      {"labelled", difference.labelled},
      {"right_before", difference.right_before},
      {"right_after", difference.right_after},
      {"fixed", difference.fixed},
      {"broken", difference.broken},
      {"gains", difference.gains},
      {"losses", difference.losses},
      {"routing_before", routing_json(difference.routing_before)},
      {"routing_after", routing_json(difference.routing_after)},
      {"moves", json_array(difference.moves, json_move)},
      {"changes", json_array(difference.changes, json_change)}};
}

}  // namespace

std::string to_text(const Difference& difference, std::size_t listed) {
  if (difference.changes.empty() || listed == 0) return summary_of(difference);
  const std::array sections{moves_section(difference, listed), changes_section(difference, listed)};
  return summary_of(difference) + '\n' + sections_text(sections);
}

std::string to_json(const Difference& difference) {
  return dump_json(json_difference(difference));
}

std::string to_json(const BaselineEvaluation& evaluation) {
  OrderedJson json = OrderedJson::parse(to_json(evaluation.scores));
  json["baseline"] = json_difference(evaluation.difference);
  return dump_json(json);
}

}  // namespace turnout
