#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "base/fail.h"
#include "base/file.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/saved_text.h"
#include "serving/gateway/gateway.h"
#include "serving/server/service.h"

namespace turnout::cli {
namespace {

namespace gateway = serving::gateway;

constexpr const char* kExplainExamples =
    R"(Reads the configuration and the router files as `turnout serve` would, and sends and stores nothing. It knows
nothing of a server's conversations and corrections; a request with `X-Turnout-Dry-Run: true` asks the server itself.

Examples:
  turnout explain domains.turnout --config gateway.yaml --input request.json
  turnout explain --config turnout.yaml --input request.json --protocol messages --key ci --header 'X-Team: data'
  turnout explain --config turnout.yaml --text "Find the derivative of x^3 sin x." --json)";

struct ExplainCommand {
  std::vector<std::string> routers;
  std::string config;
  std::string file;
  std::string text;
  std::string asks_for;
  const gateway::Protocol* protocol = nullptr;
  std::string key;
  std::map<std::string, std::string> headers;
  std::string model;
  bool json = false;
};

void declare_explain(Flags& flags, ExplainCommand& command) {
  flags.list({"ROUTER", "", "The routers, if the configuration does not list them"}, command.routers);
  flags.required({"--config", "FILE", "The server's configuration, with its gateway"}, command.config);
  flags.string({"--input", "FILE", "A request's JSON body; - is standard input"}, command.file);
  flags.string({"--text", "TEXT", "Or a user's message"}, command.text);
  flags.string({"--ask", "NAME", "The model that --text asks for (default: auto)"}, command.asks_for);
  const std::string names = fmt::to_string(fmt::join(gateway::kApiNames, ", "));
  flags.value({"--protocol", "NAME", "The request's protocol (default: as its fields suggest)"},
              [&command, names](const std::string& name) {
                const auto* const found = std::ranges::find(gateway::kApiNames, name);
                if (found == gateway::kApiNames.end())
                  fail<UsageError>("--protocol: cannot be '{}'; give one of {}", excerpt(name), names);
                command.protocol = gateway::protocols().at(found - gateway::kApiNames.begin());
              });
  flags.string({"--key", "NAME", "The name of the caller's key"}, command.key);
  flags.each({"--header", "'NAME: VALUE'", "A header of the request; repeatable"},
             [&command](const std::string& line) {
               const std::size_t colon = line.find(':');
               if (colon == std::string::npos || colon == 0)
                 fail<UsageError>("--header: give it as 'NAME: VALUE'");
               command.headers[ascii_lowercase(trim(line.substr(0, colon)))] =
                   trim(std::string_view(line).substr(colon + 1));
             });
  flags.string({"--model", "DIR", "Where the routers' model is, if it has moved"}, command.model);
  flags.switch_on("--json", command.json, "Print one JSON object");
}

// For a store that no server shares.
class ScratchFolder {
 public:
  ScratchFolder() : path_((std::filesystem::temp_directory_path() / "turnout-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) fail("cannot make a temporary folder: {}", system_error_text());
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

std::string request_for(const std::string& text, const gateway::Protocol& protocol,
                        const std::string& model) {
  Json body{{"model", model}};
  if (protocol.api == gateway::Api::kChat || protocol.api == gateway::Api::kMessages) {
    body["messages"] = {{{"role", "user"}, {"content", text}}};
  } else {
    body[protocol.api == gateway::Api::kCompletions ? "prompt" : "input"] = text;
  }
  return dump_json(body);
}

Json dry_run(serving::Service& service, const ExplainCommand& command, const gateway::Protocol& protocol,
             std::string body) {
  const auto answered = std::make_shared<std::promise<serving::http::Response>>();
  gateway::Call call{
      *service.as_gateway(),
      {.method = "POST", .path = {}, .headers = command.headers, .body = std::move(body)},
      command.key,
      [answered](serving::http::Response response) { answered->set_value(std::move(response)); }};
  call.request.headers["x-turnout-dry-run"] = "true";
  std::future<serving::http::Response> answer = answered->get_future();
  gateway::handle_request(call, protocol, protocol.operations.front());
  const serving::http::Response response = answer.get();
  Json json = parse_json(response.body, "the gateway's answer");
  if (response.status == 200) return json;
  fail("{}: {}", command.file.empty() ? "--text" : printable(command.file),
       json["error"].value("message", ""));
}

std::string text_at(const Json& object, const char* key) {
  return object.at(key).is_null() ? "none" : excerpt(object.at(key).get<std::string>(), 100);
}

std::string target_lines(const Json& targets) {
  std::string lines;
  for (const Json& target : targets) {
    lines += fmt::format("{} on {} ({})", text_at(target, "model"), text_at(target, "upstream"),
                         text_at(target, "reason"));
    if (!target.at("parameters").empty()) lines += ", with " + printable(dump_json(target.at("parameters")));
    if (const std::size_t thoughts = target.at("dropped_thoughts"); thoughts > 0)
      lines += ", without " + counted(thoughts, "block") + " of another's thinking";
    lines += '\n';
  }
  return lines;
}

std::string report(const Json& json) {
  std::string lines = under_heading(
      "Request", fmt::format("{} for {}, about {}{}{}{}\n", text_at(json, "protocol"), text_at(json, "model"),
                             counted(json.at("tokens").get<std::size_t>(), "token"),
                             json.at("tools") == true ? ", with tools" : "",
                             json.at("images") == true ? ", with images" : "",
                             json.at("new_turn") == true ? "" : ", with no new user turn"));
  for (const Json& match : json.at("matches")) {
    lines += under_heading(
        "Confined", fmt::format("by {}: {} {} in {}\n", text_at(match, "restriction"),
                                text_at(match, "cause"), text_at(match, "detail"), text_at(match, "part")));
  }
  if (const Json& rules = json.at("rules"); !rules.empty()) {
    const std::string names = fmt::to_string(fmt::join(rules.get<std::vector<std::string>>(), ", "));
    lines += under_heading(
        "Rules", fmt::format("{}, leaving the route {}\n", printable(names), text_at(json, "route")));
  }
  if (const Json& decision = json.at("decision"); !decision.is_null()) {
    const Json& candidates = decision.at("candidates");
    lines += under_heading("Read", text_at(decision, "text") + "\n");
    lines += under_heading(
        "Router", fmt::format("{}  {}  {}\n", candidates.empty() ? "none" : text_at(candidates[0], "route"),
                              text_at(decision, "verdict"), percent(decision.at("certainty"))));
  }
  if (const Json& tools = json.at("dropped_tools"); !tools.empty()) {
    const std::string names = fmt::to_string(fmt::join(tools.get<std::vector<std::string>>(), ", "));
    lines += under_heading("Tools", fmt::format("{} left out: {}\n", tools.size(), excerpt(names, 300)));
  }
  const Json& refusal = json.at("refusal");
  if (refusal.is_null()) return lines + under_heading("Goes to", target_lines(json.at("targets")));
  return lines + under_heading("Refused", fmt::format("{} {}: {}\n", refusal.at("status").get<int>(),
                                                      text_at(refusal, "code"),
                                                      printable(refusal.at("message").get<std::string>())));
}

const gateway::Protocol& protocol_of(const ExplainCommand& command, const gateway::Settings& settings,
                                     const std::string& body) {
  if (command.protocol != nullptr) return *command.protocol;
  if (command.file.empty())
    return *gateway::protocols().at(static_cast<std::size_t>(*settings.upstreams[0].apis.begin()));
  const gateway::Protocol* protocol = gateway::protocol_of_body(body);
  if (protocol == nullptr)
    fail("{}: has no 'model' beside 'messages', 'input' or 'prompt'; give a request's body, or --protocol",
         printable(command.file));
  // A plain body fits both of these.
  if (protocol->api != gateway::Api::kChat || settings.speaking(gateway::Api::kMessages).empty())
    return *protocol;
  if (settings.speaking(gateway::Api::kChat).empty()) return gateway::anthropic_messages();
  write_message("this is read as a chat; if it is for Anthropic's API, give --protocol messages");
  return *protocol;
}

void run_explain(const ExplainCommand& command, const Runtime& runtime) {
  if (command.file.empty() == command.text.empty()) fail<UsageError>("give either --input or --text");
  if (!command.asks_for.empty() && command.text.empty())
    fail<UsageError>("--ask goes with --text; a body names its own model");
  if (!command.model.empty() && !std::filesystem::exists(command.model))
    fail<UsageError>(
        "--model is the folder of the routers' model, and there is none at '{}'; for the request's, give "
        "--ask",
        excerpt(command.model));
  serving::Config config = serving::config_with_routers(command.config, command.routers, command.model);
  if (!config.gateway.is_on()) fail("{} has no 'upstreams' under 'gateway'", printable(command.config));
  std::string body = command.file.empty() ? "" : text_in(command.file);
  if (!command.file.empty()) parse_json(body, printable(command.file));  // which says where a fault is
  const gateway::Protocol& protocol = protocol_of(command, config.gateway, body);
  if (body.empty())
    body = request_for(command.text, protocol,
                       command.asks_for.empty() ? config.gateway.auto_name : command.asks_for);

  const ScratchFolder folder;
  config.store = folder.path() + "/store";
  config.allow_no_keys = true;
  config = serving::completed(std::move(config));
  config.tracing = {};
  if (!command.key.empty() && std::ranges::count(config.keys, command.key, &serving::Key::name) == 0)
    fail<UsageError>("--key: the configuration has no key of that name; give a key's name, not its secret");
  serving::Service service(config, runtime, write_message);
  const Json json = dry_run(service, command, protocol, std::move(body));
  write_output(command.json ? dump_json(json) + "\n" : report(json));
}

}  // namespace

Command explain_command() {
  return make_command("explain", "Show where the gateway would send a request, and why", kExplainExamples,
                      declare_explain, run_explain);
}

}  // namespace turnout::cli
