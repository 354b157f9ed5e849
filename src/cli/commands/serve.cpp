#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <thread>

#include "base/fail.h"
#include "base/file.h"
#include "base/thread_pool.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/llm_flags.h"
#include "serving/console/console.h"
#include "serving/live/open_routers.h"
#include "serving/server/gateway_config.h"
#include "serving/server/service.h"

namespace turnout::cli {
namespace {

constexpr const char* kServeExamples =
    R"(Flags override the configuration. Keys are also read from TURNOUT_ROUTING_KEY and TURNOUT_ADMIN_KEY.
An upstream's key is read from TURNOUT_UPSTREAM_KEY; without one, the caller's own is passed on.
SIGHUP reloads the routers. SIGTERM and SIGINT finish the requests in flight, and then stop.

Examples:
  turnout serve agents.turnout
  turnout serve agents.turnout --port 9000 --check test.jsonl
  turnout serve domains.turnout --upstream http://127.0.0.1:4000/v1 --default-model small
  turnout serve --config turnout.yaml --dry-run
  curl localhost:8080/v1/route -H 'Content-Type: application/json' -d '{"text": "I was charged twice"}')";

// The time after the drain to write the last decisions and close the store.
constexpr std::chrono::milliseconds kTimeToClose{500};

struct ServeCommand {
  std::vector<std::string> routers;
  std::string config;
  std::string host;
  std::optional<int> port;
  std::string store;
  std::vector<std::string> check;
  std::vector<std::string> validation;
  serving::StartOverrides overrides;
  std::string model;
  std::string llm_url;
  std::optional<int> workers;
  std::optional<double> sample;
  std::string upstream;
  std::string default_model;
  bool shadow = false;
  bool allow_no_keys = false;
  bool dry_run = false;
};

void declare_move(Flags& flags, const char* flag, const char* help,
                  std::map<std::string, std::string>& moves) {
  flags.each({flag, "OLD=NEW", help}, [flag, &moves](const std::string& pair) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size())
      fail<UsageError>("{}: cannot be '{}'; give OLD=NEW", flag, excerpt(pair));
    if (!moves.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second)
      fail<UsageError>("{}: '{}' is given twice; keep one", flag, excerpt(pair.substr(0, equals)));
  });
}

void declare_overrides(Flags& flags, serving::StartOverrides& overrides) {
  declare_move(flags, "--move-changes", "Give a former router's changes to this one; repeatable",
               overrides.moved_logs);
  flags.each({"--drop-changes", "NAME", "Let go of changes whose router is gone; repeatable"},
             [&overrides](const std::string& name) { overrides.dropped_logs.insert(name); });
  declare_move(flags, "--move-route", "Say what a route is called in a new file; repeatable",
               overrides.moved_routes);
  flags.each({"--drop-route", "NAME", "Say that a new file has no such route; repeatable"},
             [&overrides](const std::string& name) { overrides.dropped_routes.insert(name); });
}

void declare_serve(Flags& flags, ServeCommand& command) {
  flags.list({"ROUTER", "", "Files that `turnout train` wrote; the first is the default"}, command.routers);
  flags.string({"--config", "FILE", "Routers, keys, limits and logging, in YAML"}, command.config);
  flags.string({"--host", "ADDRESS", "Where to listen (default: 127.0.0.1)"}, command.host);
  flags.number({"--port", "N", "The port, or 0 for any that is free (default: 8080)"}, command.port, 0,
               65535);
  flags.string({"--store", "FILE|URL", "SQLite or PostgreSQL (default: $TURNOUT_STORE, or ROUTER.sqlite)"},
               command.store);
  flags.string({"--upstream", "URL", "Be a gateway to this OpenAI-compatible base URL"}, command.upstream);
  flags.string(
      {"--default-model", "NAME", "The gateway's model for requests of no route (default: the best guess)"},
      command.default_model);
  flags.switch_on("--shadow", command.shadow, "Log the gateway's decisions without acting on them");
  flags.repeatable({"--check", "FILE", "Labelled examples that a reload or refit must pass; repeatable"},
                   command.check);
  flags.repeatable({"--validate", "FILE", "Examples to calibrate a refit on; repeatable"},
                   command.validation);
  flags.value({"--sample", "SHARE", "Keep the texts of this share of all requests, to label (default: 0)"},
              [&command](const std::string& text) {
                command.sample = parse_share(text);
                if (!command.sample)
                  fail<UsageError>("--sample: cannot be '{}'; give a share such as 0.01 or 1%",
                                   excerpt(text));
              });
  declare_overrides(flags, command.overrides);
  flags.string({"--model", "DIR", "Where the routers' model is, if it has moved"}, command.model);
  flags.string({"--llm-url", "URL", "For routers of the method llm, which need it: the endpoint"},
               command.llm_url);
  flags.number({"--workers", "N", "How many passes run at once (default: one for each thread)"},
               command.workers, 0, ThreadPool::kMaxThreads);
  flags.switch_on("--allow-no-keys", command.allow_no_keys,
                  "Listen beyond loopback although there are no keys");
  flags.switch_on("--dry-run", command.dry_run, "Check the configuration, and stop");
}

void add_gateway_flags(const ServeCommand& command, serving::gateway::Settings& gateway) {
  if (!command.upstream.empty()) {
    if (gateway.is_on()) fail<UsageError>("{} lists upstreams too; give them in one place", command.config);
    gateway.upstreams = {serving::gateway::lone_upstream(command.upstream)};
  }
  if (!command.default_model.empty()) gateway.defaults = {{"", command.default_model}};
  gateway.shadow = gateway.shadow || command.shadow;
}

serving::Config config_of(const ServeCommand& command) {
  serving::Config config = serving::config_with_routers(command.config, command.routers, command.model);
  if (!command.check.empty() && config.routers.size() > 1)
    fail<UsageError>("--check is for one router; give each its own 'check' in a configuration");
  if (!command.validation.empty() && config.routers.size() > 1)
    fail<UsageError>("--validate is for one router; give each its own 'validate' in a configuration");
  config.overrides = command.overrides;
  std::vector<std::string> files;
  files.reserve(config.routers.size());
  for (const serving::LiveOptions& router : config.routers) files.push_back(router.file);
  for (serving::LiveOptions& router : config.routers) {
    if (!command.validation.empty())
      router.validation = {command.validation.begin(), command.validation.end()};
    if (!command.check.empty()) router.check = {command.check.begin(), command.check.end()};
    if (!command.llm_url.empty()) router.loading.llm.url = command.llm_url;
    router.loading = load_options_for(router.file, files, router.loading);
  }
  if (!command.host.empty()) config.host = command.host;
  if (!command.store.empty()) config.store = command.store;
  config.port = command.port.value_or(config.port);
  config.workers = command.workers.value_or(config.workers);
  config.retention.sample = command.sample.value_or(config.retention.sample);
  config.allow_no_keys = config.allow_no_keys || command.allow_no_keys;
  add_gateway_flags(command, config.gateway);
  return serving::completed(std::move(config));
}

// The usual soft limit of 1,024 would leave the store no descriptor once the connections are all in use.
void allow_more_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself, glibc comes to keep freed blocks of up to 32 MB, for each thread, and bodies would pile up
// there. It also puts off merging small ones, and the network thread would do that for all that a request
// had freed, in one go, on freeing its reply.
void free_memory_promptly() {
#ifdef __GLIBC__
  mallopt(M_MXFAST, 0);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}

// A slice on a large model, a call to an LLM or a refit may not end in time. The store is safe at any
// instant.
void exit_after(std::chrono::milliseconds time) {
  std::thread([time] {
    std::this_thread::sleep_for(time);
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

int signal_pipe[2];

void forward_signal(int number) {
  const int saved = errno;
  [[maybe_unused]] const ssize_t written = write(signal_pipe[1], &number, sizeof number);
  errno = saved;
}

void catch_signals() {
  if (pipe2(signal_pipe, O_CLOEXEC) != 0) fail("cannot make a pipe: {}", system_error_text());
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) std::signal(number, forward_signal);
}

int next_signal() {
  int number = 0;
  while (read(signal_pipe[0], &number, sizeof number) < 0) {
    if (errno != EINTR) fail("cannot wait for signals: {}", system_error_text());
  }
  return number;
}

void run_serve(const ServeCommand& command, const Runtime& runtime) {
  const serving::Config config = config_of(command);
  const std::string contents =
      fmt::format("{} and {}", counted(config.routers.size(), "router"), counted(config.keys.size(), "key"));
  if (command.dry_run) return write_output(fmt::format("The configuration is valid, with {}.\n", contents));

  std::signal(SIGPIPE, SIG_IGN);  // whatever reads the log may go away
  std::signal(SIGHUP, SIG_IGN);
  allow_more_descriptors();
  free_memory_promptly();
  if (config.store == serving::store_beside(config.routers[0].file))
    serving::adopt_renamed_store(config.routers[0], config.overrides, write_message);
  serving::Service service(config, runtime, write_message);
  std::vector<serving::Endpoint> endpoints = serving::api_endpoints(service);
  for (serving::Endpoint& endpoint : serving::console_endpoints()) endpoints.push_back(std::move(endpoint));

  catch_signals();  // only now, so that a slow start can be interrupted
  const int port = service.listen(std::move(endpoints));
  const bool is_ipv6 = config.host.find(':') != std::string::npos;
  const std::string url = fmt::format("http://{}:{}", is_ipv6 ? "[" + config.host + "]" : config.host, port);
  write_message(fmt::format("listening on {} with {}; the store is {}", url, contents,
                            serving::shown_store(config.store)));
  if (config.gateway.is_on()) {
    write_message(fmt::format("the gateway is at {}/v1, with {}{}", url,
                              counted(config.gateway.upstreams.size(), "upstream"),
                              config.gateway.shadow ? ", in shadow mode" : ""));
  }
  if (config.port == 0) write_output(url + "\n");

  while (next_signal() == SIGHUP) service.reload();
  std::signal(SIGINT, SIG_DFL);
  write_message("finishing the requests in flight; interrupt to stop at once");
  exit_after(config.notice + config.drain + kTimeToClose);
  write_message(service.drain() ? "stopped" : "stopped, with requests still in flight");
}

}  // namespace

Command serve_command() {
  return make_command("serve", "Answer over HTTP, take feedback, show a console, and be a gateway",
                      kServeExamples, declare_serve, run_serve);
}

}  // namespace turnout::cli
