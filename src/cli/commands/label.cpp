#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/file.h"
#include "base/file_lock.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/label_session.h"
#include "cli/llm_flags.h"
#include "cli/output_file.h"
#include "turnout/labelling.h"

namespace turnout::cli {
namespace {

constexpr const char* kLabelExamples =
    R"(At a terminal it asks for each label, and saves as it goes. Elsewhere it leaves the column
`label` blank, to be filled in with a route, or with oos for none. If FILE exists, it goes on with
the rows that are still blank. FILE is DATA for `turnout train` and `turnout learn`.

Examples:
  turnout label agents.turnout --traffic log.csv -n 200 -o labels.csv
  turnout label agents.turnout -o labels.csv
  turnout label agents.turnout --traffic log.csv -o labels.csv --judge http://127.0.0.1:8001/v1
  turnout train routes.yaml labels.csv --traffic log.csv -o agents.turnout)";

constexpr int kMaxLabels = 10000;
constexpr std::size_t kSampleForLabels = 20000;

struct LabelCommand {
  std::string router;
  LoadOptions loading;
  std::string traffic;
  ReadOptions reading;
  std::string output;
  LabelOptions choosing;
  LlmEndpoint judge;
  bool asks = true;
};

void declare_label(Flags& flags, LabelCommand& command) {
  add_router(flags, command.router, command.loading);
  flags.string({"--traffic", "LOG|-", "The unlabelled requests to choose from"}, command.traffic);
  flags.required({"-o,--output", "FILE", "The .csv or .jsonl file to write, or to go on with"},
                 command.output);
  flags.number({"-n,--count", "N", "How many requests to choose (default: 200)"}, command.choosing.count, 1,
               kMaxLabels);
  flags.value({"--random", "SHARE", "How many of them to draw at random, to measure by (default: 40%)"},
              [&command](const std::string& text) {
                const std::optional<double> share = parse_share(text);
                if (!share)
                  fail<UsageError>("--random: cannot be '{}'; give a share such as 0.5 or 50%",
                                   excerpt(text));
                command.choosing.random_share = *share;
              });
  flags.number({"--seed", "N", "Chooses the draw"}, command.choosing.seed, 0);
  flags.switch_off("--no-ask", command.asks, "Only write the file, even at a terminal");
  add_judge_flags(flags, command.judge, "labels the requests", 30);
  flags.string({"--text-column", "NAME", "The column or key of LOG that has the texts"},
               command.reading.text_column);
  flags.string({"--sheet", "NAME", "The sheet of a workbook to read"}, command.reading.sheet);
}

DataFormat label_format_of(const std::string& file) {
  const std::filesystem::path extension = std::filesystem::path(file).extension();
  if (extension != ".csv" && extension != ".jsonl")
    fail<UsageError>("--output: writes CSV or JSON Lines; give a name such as labels.csv or labels.jsonl");
  return extension == ".csv" ? DataFormat::kCsv : DataFormat::kJsonLines;
}

std::string describe_groups(std::span<const ProposedRoute> groups) {
  constexpr std::size_t kGroupsListed = 10;
  constexpr std::size_t kTextsListed = 2;
  if (groups.empty()) return "";
  std::string text =
      "no route clearly fits these, so you may lack one; if so, label them with its new name\n";
  for (const ProposedRoute& group : groups.first(std::min(groups.size(), kGroupsListed))) {
    text += fmt::format("{}: {}, nearest to '{}'\n", excerpt(group.name), counted(group.requests, "request"),
                        excerpt(group.nearest_route));
    for (std::size_t i = 0; i < std::min(group.texts.size(), kTextsListed); ++i)
      text += fmt::format("    {}\n", excerpt(group.texts[i], 80));
  }
  if (groups.size() > kGroupsListed) text += fmt::format("and {} more\n", groups.size() - kGroupsListed);
  return under_heading("groups", text);
}

std::vector<RequestToLabel> choose_requests(const LabelCommand& command, const Router& router,
                                            const Runtime& runtime) {
  const Traffic traffic = read_log(command.traffic, kSampleForLabels, command.choosing.seed, command.reading);
  if (traffic.bad_rows > 0)
    write_message(
        fmt::format("skipped {}, first at {}", counted(traffic.bad_rows, "bad row"), traffic.first_error));
  Selection selection = choose_for_labelling(router, traffic, command.choosing, runtime.progress);
  if (selection.requests.empty())
    fail("{}: has no request that the router lacks; give it a newer log", traffic.source.file);
  write_output(describe_groups(selection.groups) +
               under_heading("chose", fmt::format("{} of {}, {} of them at random", selection.requests.size(),
                                                  counted(traffic.total, "request"),
                                                  std::ranges::count(selection.requests, true,
                                                                     &RequestToLabel::is_random))));
  return std::move(selection.requests);
}

// The answers that were paid for are saved, whatever happens to a later call.
void ask_llm(const LlmLabeller& labeller, std::span<RequestToLabel> requests,
             const std::function<void()>& save, const ProgressCallback& progress) {
  std::size_t unanswered = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (progress) progress({"labelling", i, requests.size()});
    if (!requests[i].label.empty()) continue;
    try {
      unanswered += labeller.label(requests[i]) ? 0 : 1;
    } catch (const Error& error) {
      fail("{}; the answers so far are saved, so run this again to go on", error.what());
    }
    save();
  }
  if (progress) progress({"labelling", requests.size(), requests.size()});
  if (unanswered > 0)
    write_message(
        fmt::format("{} of the judge's answers named no route, so those rows are still blank", unanswered));
}

std::string describe_labels(const LabelCommand& command, std::span<const RequestToLabel> requests) {
  std::size_t labelled = 0;
  std::size_t by_model = 0;
  std::size_t passed_over = 0;  // random rows that are blank before the last label
  std::size_t blank_random = 0;
  for (const RequestToLabel& row : requests) {
    if (row.label.empty()) {
      blank_random += row.is_random ? 1 : 0;
      continue;
    }
    ++labelled;
    by_model += row.is_model_labelled ? 1 : 0;
    passed_over = blank_random;
  }
  std::string text = fmt::format("{}, with {} of {} labelled{}\n", printable(command.output), labelled,
                                 counted(requests.size(), "row"),
                                 by_model > 0 ? fmt::format(", {} of them model-labelled", by_model) : "");
  if (passed_over > 0)
    text += fmt::format(
        "{} of the random rows were skipped; if those were the hard ones, the measured error will be too "
        "low\n",
        passed_over);
  if (labelled < requests.size())
    text +=
        "to go on, run this again at a terminal, or fill in 'label' with a route or oos in a spreadsheet\n";
  return under_heading("saved", text + "then give the file to `turnout train`, beside your other data\n");
}

std::string contents_of(const std::string& file) {
  return std::filesystem::exists(file) ? read_file(file) : "";
}

void run_label(const LabelCommand& command, const Runtime& runtime) {
  const DataFormat format = label_format_of(command.output);
  std::vector<std::string> inputs{command.router};
  if (!command.traffic.empty()) inputs.push_back(command.traffic);
  check_output("--output", command.output, inputs);
  const FileLock lock(command.output);
  std::string on_disk = contents_of(command.output);
  const bool resumes = !on_disk.empty();
  const bool has_judge = command.judge != LlmEndpoint();
  const bool asks = command.asks && !has_judge && is_at_terminal();
  if (!resumes && command.traffic.empty())
    fail<UsageError>("there is nothing to choose from; give --traffic LOG");
  std::vector<RequestToLabel> requests;
  if (resumes) {
    requests = read_requests_to_label(command.output);
    const bool has_blanks = std::ranges::any_of(requests, &std::string::empty, &RequestToLabel::label);
    if (!has_blanks)
      fail("{}: is all labelled; train on it, and then label with the new router into a new file",
           printable(command.output));
    if (!asks && !has_judge)
      fail("{}: exists; go on with it at a terminal or with --judge, or name a new file",
           printable(command.output));
  }
  const Router router = load_router(command.router, command.loading, runtime);
  std::optional<LlmLabeller> labeller;
  if (has_judge) labeller.emplace(router, command.judge);
  const std::function<void()> save = [&] {
    if (contents_of(command.output) != on_disk)
      fail("{}: another program has changed it, so it is left as it is; run this again to go on from there",
           printable(command.output));
    const InheritPrivacy privacy(inputs);
    on_disk = to_text(requests, format);
    replace_file(command.output, on_disk);
  };
  if (resumes && !command.traffic.empty())
    write_message(
        fmt::format("going on with the rows of {}, and choosing no more", printable(command.output)));
  if (!resumes) {
    requests = choose_requests(command, router, runtime);
    save();
  }
  if (labeller) ask_llm(*labeller, requests, save, runtime.progress);
  if (asks) ask_for_labels(router, requests, save);
  write_output(describe_labels(command, requests));
}

}  // namespace

Command label_command() {
  return make_command("label", "Choose the requests of a log that are most worth labelling", kLabelExamples,
                      declare_label, run_label);
}

}  // namespace turnout::cli
