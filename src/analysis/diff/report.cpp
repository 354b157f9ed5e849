#include <algorithm>
#include <array>

#include "analysis/report/sections.h"
#include "base/json_text.h"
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
  constexpr std::array kNames{"", "fixed", "broken", "still_wrong"};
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
  const auto share = [&](std::size_t right) {
    return percent_cell(static_cast<double>(right) / static_cast<double>(difference.labelled));
  };
  return text + fmt::format(
                    "{} fixed and {} broken: of {} with a label, {} went where it says before, and {} now.\n",
                    difference.fixed, difference.broken, difference.labelled, share(difference.right_before),
                    share(difference.right_after));
}

Section moves_section(const Difference& difference, std::size_t listed) {
  Section section{"Moves", {}, {{"requests", "fixed", "broken", "from -> to"}}};
  for (const Move& move : difference.moves) {
    section.table.rows.push_back({std::to_string(move.requests), std::to_string(move.fixed),
                                  std::to_string(move.broken),
                                  route_cell(move.from) + " -> " + route_cell(move.to)});
  }
  keep_rows(section, listed);
  if (difference.labelled == 0) drop_columns(section.table, 1, 2);
  return section;
}

Section changes_section(const Difference& difference, std::size_t listed) {
  Section section{"Requests that moved", {}, {{"where", "effect", "from -> to", "text"}}};
  for (const bool broken : {true, false}) {
    for (const Change& change : difference.changes) {
      if ((change.effect == Effect::kBroken) != broken) continue;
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

std::string json_choice(const Choice& choice) {
  return fmt::format(R"({{"route":{},"verdict":{}}})", string_or_null(choice.route),
                     choice.verdict ? json_string(to_string(*choice.verdict)) : "null");
}

std::string json_change(const Change& change) {
  std::string out = fmt::format(R"({{{},"before":{},"after":{})", json_place_and_text(change.example),
                                json_choice(change.before), json_choice(change.after));
  if (change.effect == Effect::kUnlabelled) return out + '}';
  return out + fmt::format(R"(,"label":{},"effect":"{}"}})", string_or_null(change.example.route),
                           name_of(change.effect));
}

std::string json_move(const Move& move) {
  return fmt::format(R"({{"from":{},"to":{},"requests":{},"fixed":{},"broken":{}}})",
                     string_or_null(move.from), string_or_null(move.to), move.requests, move.fixed,
                     move.broken);
}

}  // namespace

std::string to_text(const Difference& difference, std::size_t listed) {
  if (difference.changes.empty() || listed == 0) return summary_of(difference);
  const std::array sections{moves_section(difference, listed), changes_section(difference, listed)};
  return summary_of(difference) + '\n' + sections_text(sections);
}

std::string to_json(const Difference& difference) {
  return fmt::format(R"({{"requests":{},"changed":{},"changed_rate":{},"unmatched":{},"labelled":{},)"
                     R"("right_before":{},"right_after":{},"fixed":{},"broken":{},"moves":{},"changes":{}}})",
                     difference.requests, difference.changes.size(),
                     difference.requests > 0 ? fmt::format("{}", difference.changed_share()) : "null",
                     difference.unmatched, difference.labelled, difference.right_before,
                     difference.right_after, difference.fixed, difference.broken,
                     json_list(difference.moves, json_move), json_list(difference.changes, json_change));
}

std::string to_json(const BaselineEvaluation& evaluation) {
  std::string out = to_json(evaluation.scores);
  out.pop_back();
  return fmt::format(R"({},"baseline":{}}})", out, to_json(evaluation.difference));
}

}  // namespace turnout
