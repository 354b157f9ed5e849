// The API's endpoints on the real store and routers, with queues that run their work at once.
#pragma once

#include "base/json.h"
#include "base/utf8.h"
#include "routing/router/toy_routes.h"
#include "serving/api/services.h"
#include "support/support.h"

namespace turnout::test {

class DirectServices : public serving::Services {
 public:
  DirectServices(const Router& router, const serving::Retention& retention, bool needs_approval)
      : retention_(retention),
        store_(serving::open_sqlite_store(folder_ / "store")),
        log_(*store_, retention) {
    for (const char* name : {"main", "other"}) {
      router.save(folder_ / name);
      const serving::LiveOptions options{
          .name = name, .file = folder_ / name, .needs_approval = needs_approval, .watch_every = {}};
      routers_.push_back(std::make_unique<serving::LiveRouter>(
          options, *store_, Runtime{.threads = 1}, std::vector{router}, [](const std::string&) {}));
    }
  }

  const std::vector<std::unique_ptr<serving::LiveRouter>>& routers() override { return routers_; }
  serving::Store& store() override {
    if (failure) std::rethrow_exception(failure);
    return *store_;
  }
  serving::DecisionRecorder& decision_log() override { return log_; }
  serving::SpendRecorder& spend_log() override { return spend_; }
  serving::Eraser& eraser() override { return eraser_; }
  const serving::tracing::Tracer& tracer() const override { return tracer_; }
  const serving::Retention& retention() const override { return retention_; }
  std::size_t max_texts() const override { return 300; }
  std::size_t max_waiting_texts() const override { return 600; }
  int workers() const override { return 1; }
  bool route(serving::RouteJob job) override {
    if (is_full) return false;
    std::vector<Decision> decisions;
    std::vector<Request> requests = job.requests;
    for (Request& request : requests) request.routes = job.routes;
    if (!failure) decisions = job.snapshot->router.route_batch(requests, job.options);
    last_routes = job.routes;
    job.done(std::move(job.requests), std::move(decisions), failure);
    return true;
  }
  bool run_blocking(std::function<void()> work, const std::string& /*caller*/) override {
    if (!is_full) work();
    return !is_full;
  }
  void compute(serving::Caller /*caller*/, serving::Length /*length*/, std::function<bool()> slice) override {
    while (slice()) continue;
  }
  bool is_ready() const override { return !is_full; }
  std::string metrics() override { return counted; }
  void count_change(const std::string& router, const std::string& kind) override {
    counted += router + " " + kind + "\n";
  }

  bool is_full = false;
  std::exception_ptr failure;  // of routing and of the store
  std::string counted;
  std::optional<std::vector<RequestRoute>> last_routes;

 private:
  serving::tracing::Tracer tracer_;
  TempDir folder_;
  serving::Retention retention_;
  std::unique_ptr<serving::Store> store_;
  serving::DecisionRecorder log_;
  serving::SpendRecorder spend_{*store_};
  std::vector<std::unique_ptr<serving::LiveRouter>> routers_;
  serving::Eraser eraser_{*store_, routers_, {}};
};

struct Reply : serving::http::Response {
  Json json;

  std::string header(std::string_view name) const {
    const auto found = std::ranges::find(headers, name, [](const auto& pair) { return pair.first; });
    return found == headers.end() ? "" : found->second;
  }
  // "400 top_k": the status, and the field at fault or else the code.
  std::string fault() const {
    if (status < 400) return body;
    const Json& error = json.at("error");
    return std::to_string(status) + " " +
           error.at(error.at("param").is_null() ? "code" : "param").get<std::string>();
  }
};

class Api : public testing::Test {
 protected:
  static const Router& router() {
    static const Router trained =
        Router::train(toy_examples(20, 1), {.model = fixture("models/mpnet")}, {.threads = 1});
    return trained;
  }

  void start(const serving::Retention& retention = {.texts = serving::KeptTexts::kAll},
             bool needs_approval = false) {
    services = std::make_unique<DirectServices>(router(), retention, needs_approval);
    endpoints = serving::api_endpoints(*services);
  }

  // `line` is like "GET /v1/examples?route=digits". It checks that there is one response.
  Reply send(std::string_view line, const std::string& body = "") {
    if (!services) start();
    const std::size_t space = line.find(' ');
    const std::vector<std::string_view> target = split(line.substr(space + 2), '?');
    serving::http::Request request{
        .method = std::string(line.substr(0, space)), .path = {}, .headers = headers, .body = body};
    for (const std::string_view segment : split(target[0], '/')) request.path.emplace_back(segment);
    if (target.size() > 1) {
      for (const std::string_view pair : split(target[1], '&'))
        request.query.emplace(split(pair, '=')[0], split(pair, '=')[1]);
    }
    Reply reply;
    int responses = 0;
    for (const serving::Endpoint& endpoint : endpoints) {
      const auto fits = [](std::string_view wanted, std::string_view given) {
        return wanted.starts_with('{') || wanted == given;
      };
      if (endpoint.method != request.method ||
          !std::ranges::equal(split(std::string_view(endpoint.pattern).substr(1), '/'), request.path, fits))
        continue;
      endpoint.handle(request, author, [&](serving::http::Response response) {
        static_cast<serving::http::Response&>(reply) = std::move(response);
        ++responses;
      });
    }
    EXPECT_EQ(responses, 1) << line;
    if (reply.content_type == "application/json") reply.json = Json::parse(reply.body);
    return reply;
  }

  // These expect success.
  Json call(std::string_view line, const std::string& body = "") {
    Reply reply = send(line, body);
    EXPECT_EQ(reply.status / 100, 2) << line << ": " << reply.body;
    return std::move(reply.json);
  }
  Json decide(const std::string& text) { return call("POST /v1/route", Json{{"text", text}}.dump()); }
  Json correct(const Json& decision, const Json& route) {
    return call("POST /v1/feedback", Json{{"id", decision.at("id")}, {"route", route}}.dump());
  }

  std::unique_ptr<DirectServices> services;
  std::vector<serving::Endpoint> endpoints;
  serving::Author author{.key = "", .trusted = true};  // as without keys
  std::map<std::string, std::string> headers;
};

}  // namespace turnout::test
