#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/llm_flags.h"
#include "cli/row_stream.h"

namespace turnout::cli {
namespace {

constexpr const char* kRouteExamples =
    R"(A route whose name has a comma takes an --allow or --deny of its own.

Examples:
  turnout route agents.turnout "I was charged twice" "reset my password"
  turnout route agents.turnout "I was charged twice" --explain --deny refunds,sales
  turnout route agents.turnout "block my card and send a new one" --multi
  turnout route agents.turnout --input prompts.jsonl --json > decisions.jsonl
  turnout route agents.turnout --input chats.csv.gz --text-column body
  turnout route agents.turnout "it broke again" --judge http://127.0.0.1:8080/v1
  tail -f prompts.txt | turnout route agents.turnout --input - --top-k 3)";

struct RouteCommand {
  std::string router;
  LoadOptions loading;
  Input input;
  // `allow` and `deny` are kept as they were written, since only the router can tell a list from a name.
  RouteOptions routing;
  std::optional<int> top_k;
  bool json = false;
};

void declare_route(Flags& flags, RouteCommand& command) {
  add_router(flags, command.router, command.loading);
  add_input(flags, command.input);
  flags.switch_on("--json", command.json, "Print each decision as a line of JSON");
  flags.number({"--top-k", "N", "The most candidates to list (default with --json: 5)"}, command.top_k, 1);
  flags.switch_on("--explain", command.routing.explain, "Add the nearest examples and the runner-up");
  flags.repeatable({"--allow", "A,B", "The only routes that may be chosen; repeatable"},
                   command.routing.allow);
  flags.repeatable({"--deny", "A,B", "Routes that may not be chosen; repeatable"}, command.routing.deny);
  flags.switch_on("--multi", command.routing.multi, "List each route of a text that asks for several things");
  flags.value({"--current-route", "ROUTE", "Where a turn with no subject of its own stays"},
              [&command](const std::string& route) { command.routing.current_route = route; });
  flags.repeatable({"--harness-tag", "NAME", "Also cut <NAME>...</NAME> from messages; repeatable"},
                   command.routing.harness_tags);
  add_quality(flags, command.routing.quality);
  add_no_early_exit(flags, command.routing);
  add_judge_flags(flags, command.routing.judge);
  add_llm_flags(flags, command.loading.llm);
}

constexpr std::size_t kMaxRouteColumns = 32;
constexpr std::size_t kTextBytes = 56;
constexpr std::size_t kTextColumns = kTextBytes + 3;  // with the dots
constexpr std::size_t kExampleBytes = 80;
constexpr int kCandidatesOfAmbiguous = 2;

// Rows are printed as they come, so the width is taken from the router's routes.
std::size_t route_columns(const RouterInfo& info) {
  std::size_t widest = 1;
  for (const std::string& route : info.routes) widest = std::max(widest, display_width(printable(route)));
  return std::min(widest, kMaxRouteColumns);
}

// A value that is a route's whole name means that route, commas and all; any other is a list.
std::vector<std::string> route_names(const std::vector<std::string>& values, const RouterInfo& info) {
  std::vector<std::string> names;
  for (const std::string_view value : values) {
    if (std::binary_search(info.routes.begin(), info.routes.end(), value)) {
      names.emplace_back(value);
      continue;
    }
    for (const std::string_view name : split(value, ',')) names.emplace_back(trim(name));
  }
  return names;
}

std::string describe(const Candidate& candidate) {
  if (candidate.quality)
    return fmt::format("{} {} for {:.3g}", printable(candidate.route), percent(*candidate.quality),
                       candidate.cost.value_or(0));
  return fmt::format("{} {}", printable(candidate.route), percent(candidate.probability));
}

std::string_view describe(Doubt doubt) {
  constexpr std::array kReasons{"may belong to no route",
                                "may be another route",
                                "may be a refusal",
                                "held back by min_confidence",
                                "may be a near miss, and has a min_confidence",
                                "held back by the error budget",
                                "not clearly asked for"};
  return kReasons.at(static_cast<std::size_t>(doubt));
}

std::string notes_on(const Decision& decision, bool list_candidates) {
  std::string notes = decision.truncated ? "  truncated" : "";
  if (decision.candidates.empty()) return notes + "  the LLM named no route";
  if (decision.candidates[0].quality && decision.in_scope < 0.5) notes += "  unlike any prompt seen";
  if (decision.declined) notes += fmt::format("  declines '{}'", printable(*decision.declined));
  if (decision.basis == Basis::kConversation) notes += "  from earlier turns";
  if (decision.basis == Basis::kCurrentRoute) notes += "  kept";
  if (decision.parent)
    notes += fmt::format("  part of {} {}", printable(*decision.parent), percent(decision.parent_confidence));
  if (!decision.target.empty()) notes += "  to " + printable(decision.target);
  if (decision.judge) notes += fmt::format("  judge: {}", to_string(decision.judge->outcome));
  if (decision.excluded) notes += fmt::format("  best route '{}' is excluded", printable(*decision.excluded));
  const bool is_ambiguous = decision.verdict == Verdict::kAmbiguous;
  if (decision.doubt) notes += fmt::format("  {}", describe(*decision.doubt));
  if (list_candidates || is_ambiguous) {
    const char* separator = is_ambiguous ? ": " : "  ";
    for (const Candidate& candidate : decision.candidates) {
      notes += std::exchange(separator, ", ") + describe(candidate);
    }
  }
  return notes;
}

// "billing  routed        97.0%  I was charged twice"
std::string describe(const Decision& decision, const Request& request, std::size_t columns,
                     bool list_candidates) {
  const std::string notes = notes_on(decision, list_candidates);
  const Message* message = last_user_message(request);
  const std::string text =
      message == nullptr || message->content.empty() ? "(no text)" : excerpt(message->content, kTextBytes);
  return fmt::format("{}  {:<12}  {:>6}  {}{}", padded(printable(decision.route.value_or("-")), columns),
                     to_string(decision.verdict), percent(decision.certainty),
                     notes.empty() ? text : padded(text, kTextColumns), notes);
}

std::string describe_text(const Neighbour& neighbour) {
  if (!neighbour.text) {
    return neighbour.example ? fmt::format("(example {})", *neighbour.example) : "(its name or description)";
  }
  return excerpt(*neighbour.text, kExampleBytes) + (neighbour.example ? "" : "  (its name or description)");
}

// Indented lines, each after a line break.
std::string describe(const Explanation& explanation, std::size_t columns) {
  std::string text;
  const char* heading = "nearest";
  for (const Neighbour& neighbour : explanation.nearest) {
    text += fmt::format("\n    {:<9}  {}  {:5.2f}  {}", std::exchange(heading, ""),
                        padded(printable(neighbour.route.value_or("-")), columns), neighbour.similarity,
                        describe_text(neighbour));
  }
  if (explanation.runner_up) text += "\n    runner-up  " + describe(*explanation.runner_up);
  return text;
}

std::string describe(const std::vector<Intent>& intents, std::size_t columns) {
  std::string text;
  const char* heading = "asks for";
  for (const Intent& intent : intents) {
    text += fmt::format("\n    {:<9}  {}  {:>6}  {}", std::exchange(heading, ""),
                        padded(printable(intent.route), columns), percent(intent.certainty),
                        excerpt(intent.text, kExampleBytes));
  }
  return text;
}

// The library ignores a current route that it lacks, which may have been removed. In a file it is more
// likely a typo.
void check_current_route(const RouterInfo& info, data::RequestRow& row) {
  const std::optional<std::string>& route = row.request.current_route;
  const auto& own = row.request.routes;
  if (route && own && std::ranges::count(*own, *route, &RequestRoute::name) > 0) return;
  if (route && !std::ranges::binary_search(info.routes, *route))
    row.error = fmt::format("{}: the current route '{}' is none of the router's; check its spelling",
                            row.where, excerpt(*route));
}

// What a router of outcomes would refuse must fail its own row, and not the batch.
void read_quality(data::RequestRow& row) try {
  if (std::exchange(row.request.routes, std::nullopt))
    fail("{}: a router of outcomes takes no routes of a request's own; use --allow", row.where);
  if (const data::Value* quality = row.record.filled("quality"))
    row.request.quality =
        parse_quality(quality->is_scalar() ? quality->text : data::json_text(*quality), row.where);
} catch (const Error& error) {
  row.error = error.what();
}

// A row whose call fails gets the error, and the answers already paid for are kept. An endpoint that keeps
// failing is left alone until the next batch, since each try may cost a whole time-out.
std::vector<Decision> route_one_by_one(const Router& router, std::span<data::RequestRow* const> rows,
                                       std::span<const Request> requests, const RouteOptions& options) {
  constexpr int kMaxFailuresInARow = 3;
  std::vector<Decision> decisions(rows.size());
  int failures = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (failures == kMaxFailuresInARow) {
      rows[i]->error =
          fmt::format("{}: not sent, since the {} calls before it failed", rows[i]->where, failures);
      continue;
    }
    try {
      decisions[i] = router.route(requests[i], options);
      failures = 0;
    } catch (const Error& error) {
      rows[i]->error = fmt::format("{}: {}", rows[i]->where, error.what());
      ++failures;
    }
  }
  return decisions;
}

void run_route(const RouteCommand& command, const Runtime& runtime) {
  if (command.input.texts.empty() && command.input.file.empty()) {
    fail<UsageError>("nothing to route; give TEXT, --input FILE, or --input - for standard input");
  }
  RowStream stream(command.input, command.json);
  const Router router = load_router(command.router, command.loading, runtime);
  const std::size_t columns = route_columns(router.info());
  RouteOptions options = command.routing;
  options.top_k = command.top_k.value_or(command.json ? options.top_k : kCandidatesOfAmbiguous);
  options.allow = route_names(options.allow, router.info());
  options.deny = route_names(options.deny, router.info());
  router.route_batch({}, options);  // refuses bad options now, and not when the first row comes

  JudgeTally tally;
  stream.answer_all("routing", runtime.progress, [&](std::span<data::RequestRow* const> rows) {
    std::vector<Request> requests;
    for (data::RequestRow* row : rows) {
      check_current_route(router.info(), *row);
      if (router.info().outcomes) read_quality(*row);
      requests.push_back(std::move(row->request));
    }
    const std::vector<Decision> decisions = router.info().method == kLlmMethod
                                                ? route_one_by_one(router, rows, requests, options)
                                                : router.route_batch(requests, options);
    std::vector<std::string> lines(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (const auto& judgement = decisions[i].judge) tally.add(*judgement);
      if (command.json) {
        lines[i] = to_json(decisions[i]);
        continue;
      }
      lines[i] = describe(decisions[i], requests[i], columns, command.top_k.has_value());
      if (decisions[i].intents) lines[i] += describe(*decisions[i].intents, columns);
      if (decisions[i].explanation) lines[i] += describe(*decisions[i].explanation, columns);
    }
    return lines;
  });
  tally.warn_of_failures();
  stream.fail_if_rows_failed();
}

}  // namespace

Command route_command() {
  return make_command("route", "Decide where each text goes", kRouteExamples, declare_route, run_route);
}

}  // namespace turnout::cli
