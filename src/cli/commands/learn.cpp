#include <algorithm>
#include <chrono>
#include <utility>

#include "base/fail.h"
#include "base/file_lock.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/new_labels.h"
#include "cli/output_file.h"
#include "data/syntax/white_space.h"
#include "data/tables/names.h"
#include "turnout/difference.h"
#include "turnout/evaluation.h"
#include "turnout/learning.h"

namespace turnout::cli {
namespace {

constexpr const char* kLearnExamples =
    R"(An example replaces any earlier one with its text. The label oos makes it one of no route.
Routers of latentgate, normstat and vecstat can add examples, and add, rename and remove routes.

Examples:
  turnout learn agents.turnout --text "my card was eaten" --route lost_card
  turnout learn agents.turnout corrections.csv new_route.yaml -o next.turnout
  turnout learn agents.turnout --rename refunds=billing --remove-route old_route
  turnout learn agents.turnout corrections.csv --check test.csv
  turnout learn agents.turnout --refit --check test.csv)";

struct LearnCommand {
  std::string router;
  LoadOptions loading;
  std::vector<std::string> data;
  ReadOptions reading;
  std::vector<std::string> texts;
  std::string route;
  std::vector<std::string> renamed;  // as they were written: only the router can tell where a name ends
  Lesson lesson;
  bool refits = false;
  std::vector<std::string> check;
  std::vector<std::string> validation;
  std::string output;
  bool overwrite = false;
};

void declare_learn(Flags& flags, LearnCommand& command) {
  Lesson& lesson = command.lesson;
  add_router(flags, command.router, command.loading);
  flags.list({"DATA", "", "Examples of known routes, of new ones or of none"}, command.data);
  flags.repeatable({"--text", "TEXT", "An example of --route; repeatable"}, command.texts);
  flags.string({"--route", "ROUTE", "Where each --text should go; oos for nowhere"}, command.route);
  flags.each({"--remove-example", "TEXT", "Remove the examples with this text; repeatable"},
             [&lesson](const std::string& text) { lesson.remove_examples.emplace_back(text); });
  flags.each({"--remove-id", "N", "Remove the example with this id; repeatable"},
             [&lesson](const std::string& id) {
               lesson.remove_ids.push_back(Flags::whole_number("--remove-id", id, 0));
             });
  flags.repeatable({"--remove-route", "ROUTE", "Remove a route and its examples; repeatable"},
                   lesson.remove_routes);
  flags.repeatable({"--rename", "OLD=NEW", "Rename a route, or merge it into another; repeatable"},
                   command.renamed);
  flags.switch_on("--refit", command.refits, "Then fit it again, unless that scores worse");
  flags.repeatable({"--check", "FILE", "Examples to score the changes on (default for a refit: its own)"},
                   command.check);
  flags.repeatable({"--validate", "FILE", "Examples to calibrate the refit on, if it was trained with any"},
                   command.validation);
  flags.string({"-o,--output", "ROUTER", "The file to write (default: ROUTER itself)"}, command.output);
  flags.switch_on("--overwrite", command.overwrite, "Discard what another router at -o has learned");
  add_read_options(flags, command.reading);
}

bool has_lesson(const LearnCommand& command) {
  const Lesson& lesson = command.lesson;
  return command.data.size() + command.texts.size() + command.renamed.size() + lesson.remove_routes.size() +
             lesson.remove_examples.size() + lesson.remove_ids.size() >
         0;
}

std::pair<std::string, std::string> parse_renaming(const std::string& pair, const RouterInfo& info) {
  std::size_t equals = pair.find('=');
  for (std::size_t at = equals; at != std::string::npos; at = pair.find('=', at + 1)) {
    if (std::ranges::binary_search(info.routes, pair.substr(0, at))) equals = at;
  }
  if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size())
    fail<UsageError>("--rename: cannot be '{}'; give OLD=NEW, such as refunds=billing", excerpt(pair));
  if (data::means_no_route(pair.substr(equals + 1)))
    fail<UsageError>("--rename: '{}' means no route in data; choose another name, or use --remove-route",
                     pair.substr(equals + 1));
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

Lesson lesson_of(const LearnCommand& command, const RouterInfo& info) {
  Lesson lesson = command.lesson;
  Dataset dataset = read_data(command.data, command.reading);
  const std::string route(data::trim_spaces(command.route));
  for (const std::string& text : command.texts)
    dataset.examples.push_back(
        {text, data::loosely_means_no_route(route) ? std::nullopt : std::optional(route)});
  // A route that goes, or gets another name, may be coming back under this spelling.
  if (lesson.remove_routes.empty() && command.renamed.empty()) match_known_routes(dataset, info.routes);
  check_new_labels(dataset, info.routes);
  lesson.examples = std::move(dataset.examples);
  lesson.routes = std::move(dataset.routes);
  for (const std::string& pair : command.renamed) lesson.rename_routes.push_back(parse_renaming(pair, info));
  return lesson;
}

// A typo in a label makes a new route, so the new ones are named.
std::string describe_routes(const RouterInfo& before, const RouterInfo& after) {
  const auto missing = [](const RouterInfo& from, const RouterInfo& other, const char* separator) {
    std::string names;
    for (const std::string& route : from.routes) {
      if (!std::ranges::binary_search(other.routes, route))
        names += std::exchange(separator, ", ") + excerpt(route);
    }
    return names;
  };
  return fmt::format("routes    {}{}{}\nexamples  {} (was {}){}\n", after.routes.size(),
                     missing(after, before, "; new: "), missing(before, after, "; gone: "), after.examples,
                     before.examples,
                     after.negatives + before.negatives == 0
                         ? ""
                         : fmt::format(", and {} of no route (was {})", after.negatives, before.negatives));
}

Router learn_and_describe(const Router& before, const Lesson& lesson, const Runtime& runtime,
                          std::string& text) {
  const auto start = std::chrono::steady_clock::now();
  Router after = learn(before, lesson, runtime.progress);
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  const std::size_t changes = lesson.rename_routes.size() + lesson.remove_routes.size() +
                              lesson.remove_examples.size() + lesson.remove_ids.size();
  const std::size_t rows = lesson.examples.size() + lesson.routes.size();
  text += fmt::format("learned   {} in {:.1f} ms",
                      rows > 0 ? counted(rows, "row") : counted(changes, "change"), elapsed.count());
  if (!lesson.examples.empty()) {
    const RoutingCounts counts = evaluate(after, lesson.examples, runtime.progress).routing;
    if (counts.examples > 0)
      text += fmt::format("; {} of {} now routed right", counts.routed_right, counts.examples);
    if (counts.negatives > 0) {
      text += fmt::format("; {} of {} of no route now stopped", counts.negatives - counts.negatives_routed,
                          counts.negatives);
    }
  }
  text += '\n' + describe_routes(before.info(), after.info());
  return after;
}

std::string describe_check(const Router& before, const Router& after, const std::vector<Example>& check,
                           const Runtime& runtime) {
  const Replay replay = Replay::of_labelled(check);
  const Difference moved = diff(replay, choices_of(before, replay, {}, runtime.progress),
                                choices_of(after, replay, {}, runtime.progress));
  return fmt::format("check     of {}, {} gained and {} lost\n", counted(check.size(), "example"),
                     moved.gains, moved.losses) +
         under_heading("", to_text(moved.routing_before, moved.routing_after));
}

std::string describe(const Refit& refit) {
  const std::string scores =
      refit.held_out > 0 ? under_heading("", to_text(refit.routing_before, refit.routing_after)) : "";
  if (!refit.kept) {
    return fmt::format(
        "refit     not kept: {}\n{}          the router keeps what it has learned, and its earlier "
        "thresholds\n",
        refit.reason, scores);
  }
  if (refit.held_out == 0) return "refit     kept; there are too few examples to hold any out\n";
  return fmt::format("refit     kept, judging by {}\n{}", counted(refit.held_out, "held-out example"),
                     scores);
}

void run_learn(const LearnCommand& command, const Runtime& runtime) {
  if (command.texts.empty() != command.route.empty())
    fail<UsageError>("--text and --route go together; give both");
  if (!has_lesson(command) && !command.refits)
    fail<UsageError>("nothing to learn; give DATA, --text, --rename, --refit or something to remove");
  if (!command.refits && !command.validation.empty())
    fail<UsageError>("--validate is for a refit; add --refit");
  const std::string& output = command.output.empty() ? command.router : command.output;
  for (const auto* inputs : {&command.data, &command.check, &command.validation})
    check_router_output(output, *inputs);
  const FileLock lock(output);
  const Router before = load_router(command.router, command.loading, runtime);
  RefitOptions refitting{read_held_out(command.check, command.reading).examples,
                         read_held_out(command.validation, command.reading).examples};

  std::string text;
  Router after = has_lesson(command)
                     ? learn_and_describe(before, lesson_of(command, before.info()), runtime, text)
                     : before;
  match_known_spellings(refitting.check, after.info().routes);
  if (has_lesson(command) && !refitting.check.empty())
    text += describe_check(before, after, refitting.check, runtime);
  if (command.refits) {
    match_known_spellings(refitting.validation, after.info().routes);
    const Refit result = refit(after, refitting, runtime.progress);
    text += describe(result);
    after = result.router;
  }
  std::vector<std::string> quoted = command.data;
  quoted.push_back(command.router);
  const InheritPrivacy privacy(quoted);
  after.save(output, {.bundle = before.info().bundled, .overwrite = command.overwrite});
  write_output(fmt::format("{}saved     {}\n", text, printable(output)));
  for (const std::string& advice : after.info().advice) write_message(advice);
  if (const RouterInfo& info = after.info(); info.budget && info.budget->promised && info.unfitted > 0) {
    write_message(fmt::format("its error budget of {:g}% was measured {} ago{}", 100 * info.budget->max_error,
                              counted(info.unfitted, "change"),
                              command.refits ? "" : "; a refit measures it again"));
  }
}

}  // namespace

Command learn_command() {
  return make_command("learn", "Correct a router: add, remove, rename, merge, refit", kLearnExamples,
                      declare_learn, run_learn);
}

}  // namespace turnout::cli
