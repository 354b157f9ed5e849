#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <tuple>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/gates.h"
#include "cli/llm_flags.h"
#include "cli/mistakes_csv.h"
#include "cli/output_file.h"
#include "turnout/difference.h"
#include "turnout/evaluation.h"
#include "turnout/outcomes.h"

namespace turnout::cli {
namespace {

constexpr const char* kEvalExamples = R"(Examples:
  turnout eval agents.turnout test.jsonl
  turnout eval agents.turnout test.jsonl --errors wrong.csv
  turnout eval agents.turnout test.jsonl --by language --report scores.html
  turnout eval agents.turnout test.jsonl out_of_scope.jsonl --json
  turnout eval agents.turnout test.csv --min-routed-right 85% --max-wrong-among-routed 5%
  turnout eval agents.turnout test.csv --baseline their_log.jsonl
  turnout eval llms.turnout outcomes.jsonl --quality 0.95 --report dial.html)";

struct EvalCommand {
  std::string router;
  LoadOptions loading;
  std::vector<std::string> data;
  ReadOptions reading;
  std::string baseline;  // a log or a router, or empty
  ScoreGates gates;
  RouteOptions routing;
  std::vector<std::string> denied;
  std::vector<std::string> by;
  std::string errors;  // a file to write, or empty
  std::string report;  // likewise
  bool json = false;
};

void declare_eval(Flags& flags, EvalCommand& command) {
  add_router(flags, command.router, command.loading);
  flags.list(
      {"DATA", "", "Labelled examples; - is standard input. Without them, the labels are --baseline's"},
      command.data);
  flags.switch_on("--json", command.json, "Print all the scores as a line of JSON");
  flags.string({"--errors", "FILE.csv", "Write the wrong rows, each with its file and line"}, command.errors);
  flags.string({"--report", "FILE.html", "Write a page with plots"}, command.report);
  flags.repeatable({"--by", "FIELD", "Also score each value of this field of the rows; repeatable"},
                   command.by);
  flags.string({"--baseline", "FILE", "Compare with any router's logged decisions, or with another router"},
               command.baseline);
  add_quality(flags, command.routing.quality);
  flags.repeatable({"--deny", "MODEL", "With outcomes: a model that may not be chosen; repeatable"},
                   command.denied);
  add_score_gates(flags, command.gates);
  add_read_options(flags, command.reading);
  add_no_early_exit(flags, command.routing);
  add_judge_flags(flags, command.routing.judge);
  add_llm_flags(flags, command.loading.llm);
}

constexpr std::size_t kListedUnknownRoutes = 5;
constexpr std::size_t kListedConfusions = 5;
constexpr std::size_t kListedRoutes = 10;
constexpr std::size_t kListedChanges = 10;
constexpr std::size_t kListedGroups = 100;  // of each field
constexpr std::array kListedSharesRouted = {0.25, 0.5, 0.7, 0.8, 0.9, 0.95};

std::string line(std::string_view name, std::string_view value, std::string_view note = {}) {
  return fmt::format("{:<18} {:>7}{}{}\n", name, value, note.empty() ? "" : "  ", note);
}

std::string score_line(std::string_view name, double share, std::string_view note = {}) {
  return line(name, percent(share), note);
}

std::string share_line(std::string_view name, std::size_t part, std::size_t whole, std::string_view kind) {
  return score_line(name, static_cast<double>(part) / static_cast<double>(whole),
                    fmt::format("{} of {} {}", part, counted(whole, "example"), kind));
}

std::string describe_confusions(std::span<const Confusion> confusions) {
  confusions = confusions.first(std::min(confusions.size(), kListedConfusions));
  std::size_t columns = 0;
  for (const Confusion& confusion : confusions) {
    columns = std::max(columns, display_width(excerpt(confusion.expected)));
  }
  std::string text = "\nworst confusions (label -> first candidate)\n";
  for (const auto& [expected, predicted, count] : confusions) {
    text += fmt::format("{:>6}  {} -> {}\n", count, padded(excerpt(expected), columns), excerpt(predicted));
  }
  return text;
}

std::string describe_route_scores(std::vector<RouteScore> routes) {
  const std::size_t all = routes.size();
  std::ranges::sort(routes, {}, [](const RouteScore& score) { return std::tie(score.f1, score.route); });
  routes.resize(std::min(all, kListedRoutes));
  std::string text = fmt::format(
      "\nprecision  recall  examples  {}\n",
      all > routes.size() ? fmt::format("the worst {} of {} routes, by F1", routes.size(), all) : "route");
  for (const RouteScore& route : routes) {
    text += fmt::format("{:>9}  {:>6}  {:>8}  {}\n", route.precision ? percent(*route.precision) : "-",
                        route.recall ? percent(*route.recall) : "-", route.examples, excerpt(route.route));
  }
  return text;
}

std::string rate_cell(const std::optional<Rate>& rate) {
  return rate ? percent(rate->share) : "-";
}

// Gives "85.7% (60-96)".
std::string rate_and_interval(const std::optional<Rate>& rate) {
  if (!rate) return fmt::format("{:>6} {:<8}", "-", "");
  return fmt::format(
      "{:>6} {:<8}", percent(rate->share),
      fmt::format("({:.0f}-{:.0f})", std::floor(100 * rate->low), std::ceil(100 * rate->high)));
}

std::string describe_groups(std::span<const GroupScore> groups) {
  std::string text;
  std::size_t listed = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const GroupScore& group = groups[i];
    if (i == 0 || group.field != groups[i - 1].field) {
      text += fmt::format(
          "\nby {0}, with 95% intervals\n"
          "examples  of no route  routed right     stopped          wrong among routed  accuracy  {0}\n",
          excerpt(group.field));
      listed = 0;
    }
    if (listed++ == kListedGroups) text += "(there are more groups; --json has them all)\n";
    if (listed > kListedGroups) continue;
    const RoutingScores scores = routing_scores(group.routing);
    text += fmt::format("{:>8}  {:>11}  {}  {}  {:<18}  {:>8}  {}\n", group.examples, group.negatives,
                        rate_and_interval(scores.routed_right), rate_and_interval(scores.stopped),
                        rate_and_interval(scores.wrong_among_routed),
                        group.examples > 0 ? percent(group.accuracy) : "-",
                        group.value ? excerpt(*group.value) : "(none)");
  }
  return text;
}

// The first point to reach each listed share, and the last of all.
std::string describe_curve(const std::vector<RiskPoint>& curve) {
  std::string certainties = "\nif it routed from\na certainty of    ";
  std::string right = "routed right      ";
  std::string stopped = "stopped           ";
  std::string wrong = "wrong among routed";
  double reached = 0;
  for (const RiskPoint& point : curve) {
    const auto is_new = [&](double share) { return share > reached && share <= point.routed; };
    if (&point != &curve.back() && std::ranges::none_of(kListedSharesRouted, is_new)) continue;
    reached = point.routed;
    const RoutingScores scores = routing_scores(point.routing);
    certainties += fmt::format("{:>8.4f}", point.certainty);
    right += fmt::format("{:>8}", rate_cell(scores.routed_right));
    stopped += fmt::format("{:>8}", rate_cell(scores.stopped));
    wrong += fmt::format("{:>8}", rate_cell(scores.wrong_among_routed));
  }
  return fmt::format("{}\n{}\n{}\n{}\n", certainties, right, stopped, wrong);
}

std::string describe_means(std::optional<double> right, std::optional<double> wrong) {
  std::string text;
  if (right) text += fmt::format("; its mean is {:.3f} when right", *right);
  if (wrong) text += fmt::format("{} {:.3f} when wrong", right ? " and" : "; its mean is", *wrong);
  return text;
}

std::string describe_candidates(const Evaluation& scores) {
  std::string text =
      score_line("accuracy", scores.accuracy,
                 fmt::format("of {} with a route have it first, routed or not (95% interval {} to {})",
                             counted(scores.examples, "request"), percent(scores.accuracy_low),
                             percent(scores.accuracy_high)));
  text += score_line("balanced accuracy", scores.balanced_accuracy);
  text += score_line("macro F1", scores.macro_f1);
  text += score_line("top-3", scores.top_3,
                     fmt::format("top-5 {}, top-10 {}", percent(scores.top_5), percent(scores.top_10)));
  text += share_line("routed", scores.routed, scores.examples, "with a route");
  text += share_line("rejected", scores.rejected, scores.examples, "with a route, called out of scope");
  return text + line("calibration error", fmt::format("{:.3f}", scores.calibration_error.value_or(0)),
                     "of the confidence" + describe_means(scores.confidence_right, scores.confidence_wrong));
}

std::string describe(const Evaluation& scores) {
  std::string text = to_text(scores.routing);
  if (const std::optional<double> balanced = routing_scores(scores.routing).balanced)
    text += score_line("balanced", *balanced, "the mean of routed right and stopped");
  text += '\n';
  if (scores.examples > 0) text += describe_candidates(scores);
  text += line("certainty error", fmt::format("{:.3f}", scores.certainty_error.value_or(0)),
               "over all rows" + describe_means(scores.certainty_right, scores.certainty_wrong));
  if (scores.scope_auroc) text += score_line("out-of-scope AUROC", *scores.scope_auroc);
  for (const auto& [layer, share] : scores.left_at_layer) {
    text += score_line(fmt::format("left at layer {}", layer), share);
  }
  if (scores.truncated > 0) {
    text += share_line("truncated", scores.truncated, scores.examples + scores.negatives, "in all");
  }
  if (!scores.risk_curve.empty()) text += describe_curve(scores.risk_curve);
  if (!scores.routes.empty()) text += describe_route_scores(scores.routes);
  if (!scores.confusions.empty()) text += describe_confusions(scores.confusions);
  return text + describe_groups(scores.groups);
}

std::vector<std::string> inputs_of(const EvalCommand& command) {
  std::vector<std::string> inputs = command.data;
  inputs.push_back(command.router);
  if (!command.baseline.empty()) inputs.push_back(command.baseline);
  return inputs;
}

void check_outputs(const EvalCommand& command) {
  const std::vector<std::string> inputs = inputs_of(command);
  if (!command.errors.empty()) check_report("--errors", command.errors, inputs, "errors.csv");
  if (command.report.empty()) return;
  check_report("--report", command.report, inputs, "report.html");
  const auto place = [](const std::string& name) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name));
  };
  if (!command.errors.empty() && place(command.errors) == place(command.report)) {
    fail<UsageError>("{}: is given to both --errors and --report; give each its own file", command.report);
  }
}

void warn_of_unknown_routes(const std::vector<std::string>& routes) {
  const auto quote = [](const std::string& route) { return fmt::format("'{}'", excerpt(route)); };
  write_message(fmt::format("the router lacks {} of the data, whose examples count as wrong: {}",
                            counted(routes.size(), "route"), first_few(routes, kListedUnknownRoutes, quote)));
}

struct Test {
  Replay replay;
  Choices baseline{};  // empty if there is none
};

// Without DATA a log is scored by its own labels if every row has one, and otherwise its choices stand for
// them.
Test test_of_log(const DecisionLog& log) {
  if (!log.has_texts) fail<UsageError>("{}: has decisions but no texts; give its input as DATA", log.file);
  const bool has_labels = std::ranges::count(log.replay.labelled, true) == std::ssize(log.choices);
  if (has_labels) return {log.replay, log.choices};
  write_message(fmt::format("{}: its choices stand for labels, so the scores measure agreement", log.file));
  std::vector<Example> examples;
  Choices choices;
  for (std::size_t i = 0; i < log.choices.size(); ++i) {
    if (!log.choices[i]) continue;
    examples.emplace_back(log.replay.rows[i]).route = log.choices[i]->route;
    choices.push_back(log.choices[i]);
  }
  return {Replay::of_labelled(std::move(examples)), std::move(choices)};
}

Router load(const EvalCommand& command, const std::string& file, const Runtime& runtime) {
  return load_router(
      file, load_options_for(file, std::array{command.router, command.baseline}, command.loading), runtime);
}

Test read_test(const EvalCommand& command, const Runtime& runtime) {
  if (command.data.empty()) return test_of_log(read_decision_log(command.baseline, command.reading));
  Test test{Replay::of_labelled(read_labelled(command.data, command.reading))};
  if (command.baseline.empty()) return test;
  test.baseline = is_router_file(command.baseline)
                      ? choices_of(load(command, command.baseline, runtime), test.replay, command.routing,
                                   runtime.progress)
                      : choices_of(read_decision_log(command.baseline), test.replay);
  return test;
}

void run_on_outcomes(const EvalCommand& command, const Router& router, const Runtime& runtime) {
  if (!command.baseline.empty() || !command.errors.empty() || !command.by.empty() ||
      command.gates != ScoreGates()) {
    fail<UsageError>(
        "{}: is a router of outcomes; leave out --baseline, --errors, --by and the gates, which need labels",
        printable(command.router));
  }
  RouteOptions options = command.routing;
  options.deny = command.denied;
  const OutcomeEvaluation found =
      evaluate_outcomes(router, read_labelled(command.data, command.reading), runtime.progress, options);
  if (!command.report.empty()) {
    const InheritPrivacy privacy(inputs_of(command));
    const std::string name = std::filesystem::path(command.router).filename();
    replace_file(command.report, to_html(found, "Evaluation of " + name));
  }
  write_output(command.json ? to_json(found) + '\n' : to_text(found));
}

void run_eval(const EvalCommand& command, const Runtime& runtime) {
  if (command.data.empty() && (command.baseline.empty() || is_router_file(command.baseline))) {
    fail<UsageError>("DATA is required; name labelled examples, or a log of decisions with --baseline");
  }
  check_outputs(command);
  const Router router = load(command, command.router, runtime);
  if (router.info().outcomes) return run_on_outcomes(command, router, runtime);
  if (!command.denied.empty())
    fail<UsageError>("--deny: {} was trained on labels, not on outcomes; leave it out",
                     printable(command.router));
  auto [replay, baseline] = read_test(command, runtime);
  match_known_spellings(replay.rows, router.info().routes);
  const std::vector<Example>& examples = replay.rows;
  const BaselineEvaluation found =
      baseline.empty()
          ? BaselineEvaluation{evaluate(router, examples, runtime.progress, command.routing, command.by), {}}
          : evaluate_against(router, replay, baseline, runtime.progress, command.routing, command.by);
  const Evaluation& scores = found.scores;
  const InheritPrivacy privacy(inputs_of(command));
  if (!command.errors.empty()) write_mistakes_csv(command.errors, scores.mistakes, examples);
  if (!command.report.empty()) {
    const std::string name = std::filesystem::path(command.router).filename();
    replace_file(command.report, to_html(scores, examples, "Evaluation of " + name));
  }
  if (command.json) {
    write_output((baseline.empty() ? to_json(scores) : to_json(found)) + '\n');
  } else {
    write_output(describe(scores));
    if (!baseline.empty())
      write_output("\nAgainst the baseline\n" + to_text(found.difference, kListedChanges));
  }
  JudgeTally tally;
  for (const Judgement& judgement : scores.judgements) tally.add(judgement);
  tally.warn_of_failures();
  if (!scores.unknown_routes.empty()) warn_of_unknown_routes(scores.unknown_routes);
  if (scores.also_in_training > 0) {
    write_message(
        fmt::format("the router was trained on {} of the {}, so the scores flatter it; test on others",
                    scores.also_in_training, counted(examples.size(), "example")));
  }
  enforce(command.gates, scores, router.info());
}

}  // namespace

Command eval_command() {
  return make_command("eval", "Score a router on labelled examples", kEvalExamples, declare_eval, run_eval);
}

}  // namespace turnout::cli
