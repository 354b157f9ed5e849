// A gateway and two upstreams on real sockets.
#pragma once

#include <fmt/core.h>

#include <thread>

#include "serving/http/raw_client.h"
#include "serving/server/service.h"
#include "support/support.h"

namespace turnout::serving::gateway_test {

// Of the routes digits, letters and marks.
inline constexpr const char* kDigits = "1 2 3 4 1 2 3 4";
inline constexpr const char* kLetters = "b c d f b c d f";
inline constexpr const char* kMarks = "! ? , ; ! ? , ;";

inline std::string turn(const std::string& role, const std::string& text) {
  return fmt::format(R"({{"role":"{}","content":"{}"}})", role, text);
}

// Answers with its name and the body that it got, unless it is given something else to do.
class MockUpstream {
 public:
  explicit MockUpstream(std::string name) : name_(std::move(name)) {}

  std::string url() const { return fmt::format("http://127.0.0.1:{}/v1", server_.port()); }
  int calls() const { return calls_; }
  http::Request last() {
    const std::scoped_lock lock(mutex_);
    return last_;
  }
  void act(http::Handler handler) {
    const std::scoped_lock lock(mutex_);
    handler_ = std::move(handler);
  }
  void answer(const http::Response& response) {
    act([=](const http::Request& /*request*/, const http::Respond& respond) { respond(response); });
  }

 private:
  void handle(const http::Request& request, const http::Respond& respond) {
    const std::scoped_lock lock(mutex_);
    const int number = ++calls_;
    last_ = {request.method, request.path, request.query, request.headers, request.body};
    if (handler_) return handler_(request, respond);
    respond({.body = fmt::format(R"({{"id":"{0}{1}","tool_calls":[{{"id":"call_{0}{1}"}}],)"
                                 R"("usage":{{"prompt_tokens":7,"completion_tokens":2}},"got":{2}}})",
                                 name_, number, request.body)});
  }

  std::string name_;
  std::atomic<int> calls_{0};
  std::mutex mutex_;
  http::Handler handler_;
  http::Request last_;
  http::Server server_{
      {.limits = {.body_bytes = 8 << 20}},
      [this](const http::Request& request, const http::Respond& respond) { handle(request, respond); }};
};

class GatewayTest : public testing::Test {
 protected:
  void start(const std::string& more = "", const std::string& texts = "all") {
    service_.reset();
    folder_.write("c.yaml", fmt::format(R"(
port: 0
store: store
routers: [{{file: "{0}", name: main, watch_seconds: 0}}, {{file: "{0}", name: guard, watch_seconds: 0}}]
log: {{texts: {4}}}
gateway:
  upstreams:
    - {{name: a, url: "{1}", tools: true, {5}}}
    - {{name: b, url: "{2}", tools: true, {6}}}
  routes: {7}
  default: {{upstream: b, model: plain}}
  {3}
)",
                                        test::fixture("routers/v1/turnout.turnout").string(), a_.url(),
                                        b_.url(), more, texts, more_of_a_, more_of_b_, routes_));
    service_ = std::make_unique<Service>(completed(read_config(folder_ / "c.yaml")), Runtime{.threads = 2},
                                         [](const std::string& /*line*/) {});
    port_ = service_->listen({});
  }

  static std::string post(const std::string& body, const std::string& headers = "",
                          const std::string& path = "chat/completions") {
    return test::request_text("POST /v1/" + path, "Content-Type: application/json\r\n" + headers, body);
  }

  static std::string chat(const std::string& turns, const std::string& model = "auto") {
    return fmt::format(R"({{"model":"{}","messages":[{}]}})", model, turns);
  }

  // As "200 a/sums route".
  std::string outcome(const std::string& request) {
    reply_ = test::RawClient(port_).ask(request);
    return fmt::format("{} {}/{} {}", reply_.status, header("Upstream"), header("Model"), header("Reason"));
  }

  std::string header(const std::string& name) const {
    const std::string start = "X-Turnout-" + name + ": ";
    const std::size_t at = reply_.head.find(start);
    return at == std::string::npos
               ? ""
               : reply_.head.substr(at + start.size(), reply_.head.find('\r', at) - at - start.size());
  }

  LoggedDecision logged() {
    for (int tries = 0; tries < 3000; ++tries, std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      service_->decision_log().flush();
      if (const auto found = service_->store().decision(header("Decision"))) return *found;
    }
    throw std::runtime_error("it was not logged");
  }

  std::string more_of_a_ = "protocols: [chat, responses, completions, embeddings, messages]";
  std::string more_of_b_ = more_of_a_;
  std::string routes_ = "{digits: {upstream: a, model: sums}, letters: {upstream: b, model: words}}";
  test::TempDir folder_;
  MockUpstream a_{"a"};
  MockUpstream b_{"b"};
  std::unique_ptr<Service> service_;
  int port_ = 0;
  test::RawReply reply_;
};

}  // namespace turnout::serving::gateway_test
