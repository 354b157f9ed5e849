#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "data/syntax/encoding.h"
#include "data/syntax/line_reader.h"
#include "serving/api/refusal.h"
#include "serving/gateway/chat_request.h"
#include "serving/gateway/failover.h"
#include "serving/gateway/inspection.h"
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
  turnout screen --config turnout.yaml --input request.json --json)";

struct ScreenCommand {
  std::vector<std::string> routers;
  std::string config;
  std::vector<std::string> texts;
  std::vector<std::string> files;
  std::string model;
  bool json = false;
};

void declare_screen(Flags& flags, ScreenCommand& command) {
  flags.list({"ROUTER", "", "The routers, if the configuration does not list them"}, command.routers);
  flags.required({"--config", "FILE", "The server's configuration, with the gateway's restrictions"},
                 command.config);
  flags.repeatable({"--text", "TEXT", "A user's message; repeatable"}, command.texts);
  flags.repeatable({"--input", "FILE", "A request's JSON body, or any text; - is standard input; repeatable"},
                   command.files);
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

std::string text_in(const std::string& file) {
  constexpr std::size_t kMaxBytes = 64 << 20;
  data::LineReader reader(file);
  std::string bytes;
  while (reader.append_to(bytes)) {
    if (bytes.size() > kMaxBytes)
      fail("{}: is over {} MiB; give a smaller file", reader.name(), kMaxBytes >> 20);
  }
  data::convert_to_utf8(bytes, reader.name());
  return bytes;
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
  std::vector<std::vector<serving::screen::Part>> requests;
  requests.reserve(command.texts.size() + command.files.size());
  for (const std::string& text : command.texts) requests.push_back(serving::gateway::parts_to_screen(text));
  for (const std::string& file : command.files) {
    try {
      requests.push_back(serving::gateway::parts_to_screen(text_in(file)));
    } catch (const serving::api::Refusal& refusal) {
      fail("{}: {}", printable(file), refusal.what());
    }
  }
  const auto detectors = detectors_of(command, config, runtime);
  for (std::vector<serving::screen::Part>& parts : requests) {
    serving::gateway::Inspection inspection(config.gateway,
                                            [&](std::size_t restriction) { return detectors[restriction]; },
                                            std::move(parts), 0, {.is_thorough = true});
    while (inspection.step()) continue;
    const Findings& findings = inspection.findings();
    write_output(command.json ? to_json(config.gateway, findings) + "\n" : report(config.gateway, findings));
  }
}

}  // namespace

Command screen_command() {
  return make_command("screen", "Show what a request matches of the gateway's restrictions", kScreenExamples,
                      declare_screen, run_screen);
}

}  // namespace turnout::cli
