#include <algorithm>
#include <utility>

#include "analysis/inspect/findings.h"
#include "base/json.h"
#include "base/phrases.h"
#include "base/utf8.h"

namespace turnout {

using namespace analysis;

namespace {

constexpr std::size_t kTypicalTexts = 3;

double rejected_share(const TrafficReport& report) {
  return static_cast<double>(report.rejected) /
         static_cast<double>(std::max<std::size_t>(report.requests, 1));
}

std::string rejection_sentence(const TrafficReport& report) {
  const std::string share = percent_cell(rejected_share(report));
  if (!report.expected_rejected) {
    return fmt::format("{} were rejected. The router has too few examples to say how many should be.", share);
  }
  const char* verdict = "";
  if (report.rejection_drifted) {
    verdict = ": users ask for things that the examples do not cover";
  } else if (rejected_share(report) > *report.expected_rejected) {
    verdict = "; with this many requests that may be chance";
  }
  return fmt::format("{} were rejected, and up to {} is expected{}.", share,
                     percent_cell(report.expected_rejected), verdict);
}

std::string mix_sentence(const TrafficReport& report) {
  if (!report.mix_distance)
    return "The mix of routes needs both examples and routed requests to be compared.";
  if (!report.mix_drifted) return "The mix of routes is the examples', or too near it to tell or to matter.";
  return fmt::format(
      "The mix of routes is not the examples': {} of requests would have to change route to match.",
      percent_cell(report.mix_distance));
}

const char* drift_heading(const TrafficReport& report) {
  if (report.drifted()) return "Traffic has drifted from the examples";
  return report.expected_rejected ? "Traffic shows no drift" : "Traffic: too few examples to judge drift";
}

Section drift_section(const TrafficReport& report, const Limits& limits) {
  const std::string sampled =
      report.total > report.requests ? fmt::format(", sampled from {}", report.total) : "";
  Section section{
      drift_heading(report),
      {fmt::format("Of {}{}: {} routed, {} ambiguous, {} rejected.", counted(report.requests, "request"),
                   sampled, report.requests - report.ambiguous - report.rejected, report.ambiguous,
                   report.rejected),
       rejection_sentence(report), mix_sentence(report)},
      {{"of examples", "of traffic", "route"}}};
  section.sentences.insert(section.sentences.end(), report.notes.begin(), report.notes.end());
  for (const auto& [route, example_share, traffic_share] : report.shifts) {
    section.table.rows.push_back({percent_cell(example_share), percent_cell(traffic_share), excerpt(route)});
  }
  keep_rows(section, limits.routes);
  return section;
}

Section proposal_section(const TrafficReport& report, const Limits& limits) {
  Section section{
      fmt::format("Proposed routes: {}", report.proposals.size()),
      {fmt::format("They hold {} of the {}; the rest are one-offs.", report.rejected - report.ungrouped,
                   counted(report.rejected, "rejected request")),
       "If a group belongs to its nearest route, give its texts to that route instead."},
      {{"name", "requests", "nearest route", "typical texts"}}};
  if (report.proposals.empty()) section.sentences = {"The rejected requests are one-offs."};
  if (report.proposals.size() > limits.routes) {
    section.sentences.push_back(fmt::format("These are the largest {}; --json has them all.", limits.routes));
  }
  for (const ProposedRoute& proposal :
       std::span(report.proposals).first(std::min(report.proposals.size(), limits.routes))) {
    std::vector<std::string> row{proposal.name, std::to_string(proposal.requests),
                                 excerpt(proposal.nearest_route)};
    for (std::size_t i = 0; i < std::min(proposal.texts.size(), kTypicalTexts); ++i) {
      row.push_back(excerpt(proposal.texts[i], limits.text_bytes));
      section.table.rows.push_back(std::exchange(row, {"", "", ""}));
    }
  }
  return section;
}

OrderedJson json_shift(const RouteShift& shift) {
  return {
      {"route", shift.route}, {"example_share", shift.example_share}, {"traffic_share", shift.traffic_share}};
}

OrderedJson json_proposal(const ProposedRoute& proposal) {
  return {{"name", proposal.name},
          {"words", proposal.words},
          {"requests", proposal.requests},
          {"nearest_route", proposal.nearest_route},
          {"texts", proposal.texts}};
}

}  // namespace

std::vector<Section> analysis::sections_of(const TrafficReport& report, const Limits& limits) {
  std::vector<Section> sections{drift_section(report, limits)};
  if (report.rejected > 0) sections.push_back(proposal_section(report, limits));
  return sections;
}

std::string to_text(const TrafficReport& report) {
  return sections_text(sections_of(report, kTerminalLimits));
}

std::string to_json(const TrafficReport& report) {
  return dump_json(OrderedJson{{"total", report.total},
                               {"requests", report.requests},
                               {"ambiguous", report.ambiguous},
                               {"rejected", report.rejected},
                               {"rejected_rate", rejected_share(report)},
                               {"expected_rejected_rate", report.expected_rejected},
                               {"drifted", report.drifted()},
                               {"rejection_drifted", report.rejection_drifted},
                               {"mix_drifted", report.mix_drifted},
                               {"mix_distance", report.mix_distance},
                               {"shifts", json_array(report.shifts, json_shift)},
                               {"proposals", json_array(report.proposals, json_proposal)},
                               {"ungrouped", report.ungrouped},
                               {"notes", report.notes}});
}

std::string to_json_lines(std::span<const ProposedRoute> proposals) {
  std::string lines;
  for (const ProposedRoute& proposal : proposals) {
    for (const std::string& text : proposal.texts) {
      lines += dump_json(OrderedJson{{"text", text}, {"label", proposal.name}}) + '\n';
    }
  }
  return lines;
}

}  // namespace turnout
