#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/data_flags.h"
#include "cli/saved_text.h"
#include "data/importers/files.h"
#include "data/logs/request_reader.h"
#include "serving/api/refusal.h"
#include "serving/gateway/places.h"
#include "serving/gateway/protocols/chat_request.h"
#include "serving/gateway/restrictions/inspection.h"
#include "serving/server/config.h"

namespace turnout::cli {
namespace {

using serving::gateway::Findings;

constexpr const char* kScreenExamples =
    R"(Reads the configuration and the router files as `turnout serve` would, and stores nothing. It does not know of
the corrections and cleared matches in a server's store; POST /v1/screen and the console do.

Examples:
  turnout screen privacy.turnout --config gateway.yaml --text "what is the balance of my savings account"
  turnout screen --config turnout.yaml --input system_prompt.txt
  turnout screen --config turnout.yaml --input request.json --json
  turnout screen --config turnout.yaml --input requests.csv)";

struct ScreenCommand {
  std::vector<std::string> routers;
  std::string config;
  std::vector<std::string> texts;
  std::vector<std::string> files;
  ReadOptions reading;
  std::string model;
  bool json = false;
};

void declare_screen(Flags& flags, ScreenCommand& command) {
  flags.list({"ROUTER", "", "The routers, if the configuration does not list them"}, command.routers);
  flags.required({"--config", "FILE", "The server's configuration, with the gateway's restrictions"},
                 command.config);
  flags.repeatable({"--text", "TEXT", "A user's message; repeatable"}, command.texts);
  flags.repeatable(
      {"--input", "FILE", "A request's JSON body, any text, or a log; - is standard input; repeatable"},
      command.files);
  add_log_options(flags, command.reading);
  flags.string({"--model", "DIR", "Where the routers' model is, if it has moved"}, command.model);
  flags.switch_on("--json", command.json, "Print one JSON object for each");
}

std::vector<std::shared_ptr<const serving::screen::Detector>> detectors_of(const ScreenCommand& command,
                                                                           const serving::Config& config,
                                                                           const Runtime& runtime) {
  const std::vector<serving::LiveOptions>& routers = config.routers;
  if (routers.empty()) fail<UsageError>("{} lists no routers; name their files", command.config);
  std::map<std::string, std::shared_ptr<const serving::screen::RouteScorer>> scorers;
  std::vector<std::shared_ptr<const serving::screen::Detector>> detectors;
  for (const auto& [given, to, rule] : config.gateway.restrictions) {
    const std::string& name = given.empty() ? config.gateway.router : given;
    const auto router =
        name.empty() ? routers.begin() : std::ranges::find(routers, name, &serving::LiveOptions::name);
    if (router == routers.end())
      fail<UsageError>("the gateway names the router '{}'; give its file too", excerpt(name));
    auto& scorer = scorers[router->name];
    if (!scorer)
      scorer = std::make_shared<serving::screen::RouteScorer>(
          load_router(router->file.string(), router->loading, runtime));
    if (const auto fault = serving::screen::why_unenforceable(scorer->router(), rule.route))
      fail("{}: {}", printable(router->file.string()), *fault);
    detectors.push_back(std::make_shared<serving::screen::Detector>(rule, scorer));
  }
  return detectors;
}

// A text or a body may look like anything, so only a name or an option says that a file has many requests.
bool is_log(const std::string& file, const ReadOptions& options) {
  return !options.text_column.empty() || !options.sheet.empty() || data::is_folder(file) ||
         data::has_extension(file, {".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx"});
}

// A row that is a request's body is screened whole, with its tools.
std::string body_of(const data::RequestRow& row) {
  const data::Value* messages = row.record.get("messages");
  const data::Value* input = row.record.get("input");
  if (!row.record.text_of("model").empty() &&
      ((messages != nullptr && messages->is_list()) || (input != nullptr && input->is_list())))
    return json_text(row.record);
  Json body{{"model", "auto"}, {"messages", Json::array()}};
  for (const auto& [role, content] : row.request.messages)
    body["messages"].push_back({{"role", role}, {"content", content}});
  return dump_json(body);
}

std::vector<serving::screen::Part> parts_of(std::string_view body, std::string_view where) {
  try {
    return serving::gateway::parts_to_screen(body);
  } catch (const serving::api::Refusal& refusal) {
    fail("{}: {}", where, refusal.what());
  }
}

std::string report(const serving::gateway::Settings& settings, const Findings& findings) {
  if (findings.confinement == 0) return "passes\n";
  std::string lines = fmt::format("confined by {}\n", printable(names_of(settings, findings.confinement)));
  for (const auto& [match, is_cleared, text] : findings.all) {
    lines += fmt::format("  {}", match.part);
    if (match.end > 0) lines += fmt::format(", bytes {} to {}", match.begin, match.end);
    lines += fmt::format(": {} {}", match.cause, printable(match.detail));
    if (match.cause == "route") lines += fmt::format(" at {:.2f}", match.score);
    if (!match.fingerprint.empty()) lines += fmt::format(", fingerprint {}", match.fingerprint);
    lines += text.empty() ? "\n" : fmt::format("\n    {}\n", excerpt(text, 160));
  }
  return lines;
}

void run_screen(const ScreenCommand& command, const Runtime& runtime) {
  if (command.texts.empty() && command.files.empty()) fail<UsageError>("give --text or --input");
  const serving::Config config = serving::config_with_routers(command.config, command.routers, command.model);
  if (config.gateway.restrictions.empty())
    fail("{} has no 'restrictive' under 'gateway', so nothing is screened", printable(command.config));
  const auto detectors = detectors_of(command, config, runtime);
  const auto screen = [&](std::vector<serving::screen::Part> parts) {
    serving::gateway::Inspection inspection(config.gateway,
                                            [&](std::size_t restriction) { return detectors[restriction]; },
                                            std::move(parts), 0, {.is_thorough = true});
    while (inspection.step()) continue;
    const Findings& findings = inspection.findings();
    write_output(command.json ? to_json(config.gateway, findings) + "\n" : report(config.gateway, findings));
  };
  for (const std::string& text : command.texts) screen(serving::gateway::parts_to_screen(text));
  for (const std::string& file : command.files) {
    if (!is_log(file, command.reading)) {
      screen(parts_of(text_in(file), printable(file)));
      continue;
    }
    data::RequestReader reader(file, {.names = command.reading});
    while (const std::optional<data::RequestRow> row = reader.next()) {
      if (!row->error.empty()) fail("{}", row->error);
      if (!row->skipped.empty() || row->request == Request("")) continue;
      std::vector<serving::screen::Part> parts = parts_of(body_of(*row), row->where);
      if (!command.json) write_output(row->where + ": ");
      screen(std::move(parts));
    }
    write_layout(reader.source());
    write_notes(reader.source());
  }
}

}  // namespace

Command screen_command() {
  return make_command("screen", "Show what a request matches of the gateway's restrictions", kScreenExamples,
                      declare_screen, run_screen);
}

}  // namespace turnout::cli
