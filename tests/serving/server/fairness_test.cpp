// Who runs when. Each test holds threads at a gate, so that none depends on timing.
#include <fmt/core.h>

#include <future>
#include <latch>

#include "serving/http/raw_client.h"
#include "serving/server/service.h"
#include "support/support.h"

namespace turnout::serving {
namespace {

using namespace std::chrono_literals;
using http::FairQueue;
using http::task_of;
using test::RawClient;
using testing::HasSubstr;

// Holds the threads that run its slices, until it is opened.
class Gate {
 public:
  std::function<bool()> slice() {
    return [this] {
      ++held_;
      held_.notify_all();
      is_open_.wait(false);
      return false;
    };
  }
  void wait_for(int threads) const {
    for (int held = held_; held < threads; held = held_) held_.wait(held);
  }
  void open() {
    is_open_ = true;
    is_open_.notify_all();
  }

 private:
  std::atomic<int> held_{0};
  std::atomic<bool> is_open_{false};
};

void ignore(const std::string& /*line*/) {}

TEST(FairQueue, GoesRoundCallersAndRoundEachOnesTasks) {
  Gate gate;
  Gate spare;
  std::string order;
  std::latch done(4);
  FairQueue queue({}, ignore);
  queue.push("held", task_of(gate.slice()));
  queue.push("held to the end", task_of(spare.slice()));
  gate.wait_for(1);
  spare.wait_for(1);
  for (const auto& [caller, mark] : {std::pair("a", '1'), {"a", '2'}, {"a", '3'}, {"b", 'b'}}) {
    queue.push(caller, task_of([&, letter = mark, left = 2]() mutable {
                 order += letter;
                 if (--left == 0) done.count_down();
                 return left > 0;
               }));
  }
  gate.open();
  done.wait();
  spare.open();
  EXPECT_EQ(order, "1b2b3123");
}

TEST(FairQueue, KeepsAThreadAndAPlaceFromOneCaller) {
  Gate gate;
  std::promise<void> ran;
  FairQueue queue({.threads_per_caller = 2, .limits = {.texts = 3}}, ignore);
  for (int i = 0; i < 2; ++i) queue.push("a", task_of(gate.slice()));
  gate.wait_for(2);
  EXPECT_TRUE(queue.push("a", task_of(gate.slice(), {}, {.texts = 3})));
  EXPECT_FALSE(queue.push("a", task_of(gate.slice(), {}, {.texts = 1})));
  const auto run = [&] {
    ran.set_value();
    return false;
  };
  EXPECT_TRUE(queue.push("b", task_of(run, {}, {.texts = 3})));
  EXPECT_EQ(ran.get_future().wait_for(30s), std::future_status::ready);
  EXPECT_EQ(queue.waiting_texts(), 3);
  gate.open();
}

TEST(FairQueue, DropsWorkWhoseClientHasGoneAndWorkThatThrows) {
  std::promise<std::string> logged;
  std::promise<void> dropped;
  std::stop_source client;
  int slices = 0;
  FairQueue queue({}, [&](const std::string& line) { logged.set_value(line); });
  queue.push("a", task_of([]() -> bool { throw std::runtime_error("a bug"); }));
  queue.push("a",
             task_of(
                 [&, held = std::shared_ptr<void>(nullptr, [&](void* /*none*/) { dropped.set_value(); })] {
                   if (++slices == 3) client.request_stop();
                   return true;
                 },
                 client.get_token()));
  dropped.get_future().wait();
  EXPECT_EQ(slices, 3);
  EXPECT_EQ(queue.abandoned(), 1);
  EXPECT_THAT(logged.get_future().get(), HasSubstr("a bug"));
}

// A service with one thread.
class Fairness : public testing::Test {
 protected:
  static constexpr const char* kKey = "the-key-of-the-tests";
  static constexpr const char* kOtherKey = "the-key-of-another-app";

  void SetUp() override {
    Config config{.port = 0,
                  .store = folder_ / "store",
                  .keys = {{"app", kKey}, {"other", kOtherKey}},
                  .memory_bytes = 1 << 20};
    config.routers = {
        {.name = "toy", .file = test::fixture("routers/v1/turnout.turnout"), .watch_every = 0ms}};
    config.routers[0].needs_approval = true;
    config.routers[0].most_waiting = 2;
    service_ = std::make_unique<Service>(config, Runtime{.threads = 1}, ignore);
    port_ = service_->listen(api_endpoints(*service_));
  }
  void TearDown() override { gate_.open(); }

  void hold_long_queue() {
    for (const char* caller : {"key app", "other"}) service_->compute({caller}, Length::kLong, gate_.slice());
    gate_.wait_for(2);
  }

  static std::string post(const std::string& body) {
    return test::request_text("POST /v1/route", std::string("X-Turnout-Key: ") + kKey + "\r\n", body);
  }

  static std::string many_texts(int count) {
    std::string body = R"({"multi":true,"texts":[)";
    for (int i = 0; i < count; ++i) body += R"("1 2 3 and b c d",)";
    return body + R"("1"]})";
  }

  void wait_for_metric(const std::string& line) {
    for (int i = 0; i < 3000 && service_->metrics().find(line) == std::string::npos; ++i)
      std::this_thread::sleep_for(10ms);
    EXPECT_THAT(service_->metrics(), HasSubstr(line));
  }

  test::TempDir folder_;
  Gate gate_;
  std::unique_ptr<Service> service_;
  int port_ = 0;
};

TEST_F(Fairness, AShortRequestPassesLongOnes) {
  hold_long_queue();
  RawClient batch(port_);
  batch.send(post(many_texts(99)));
  wait_for_metric("\nturnout_queue_texts 100\n");
  RawClient large(port_);
  large.send(post(std::string(10'000, ' ') + "not JSON"));
  EXPECT_EQ(RawClient(port_).ask(post(R"({"text":"1 2 3"})")).status, 200);
  gate_.open();
  EXPECT_EQ(batch.read_reply().status, 200);
  EXPECT_THAT(large.read_reply().body, HasSubstr("invalid_json"));
}

TEST_F(Fairness, OwnRoutesAreLongWorkInSlicesUntilTheyHaveBeenRead) {
  std::string body = R"({"text":"1 2 3 4 4 3 2 1","routes":[)";
  for (int i = 0; i < 20; ++i) body += fmt::format(R"({{"name":"r{}","description":"b c{:130}d"}},)", i, "");
  body += R"("digits"]})";
  ASSERT_EQ(RawClient(port_).ask(post(body)).status, 200);
  EXPECT_THAT(service_->metrics(), HasSubstr("turnout_batch_texts_count 3\n"));
  RawClient(port_).ask(post(R"({"text":"1 2 3 4 4 3 2 1","routes":["digits"]})"));
  EXPECT_THAT(service_->metrics(), HasSubstr(R"x(route="(own)")x"));

  hold_long_queue();
  EXPECT_EQ(RawClient(port_).ask(post(body)).status, 200);
  RawClient unread(port_);
  unread.send(
      post(R"({"text":"1","routes":[{"name":"r0","description":")" + std::string(999, 'b') + R"("}]})"));
  wait_for_metric("\nturnout_queue_texts 1\n");
  gate_.open();
  EXPECT_EQ(unread.read_reply().status, 200);
}

TEST_F(Fairness, SlicesGiveTheDecisionsOfOnePass) {
  std::vector<Request> requests;
  requests.reserve(40);
  for (std::size_t i = 0; i < 40; ++i)
    requests.emplace_back(std::string(i * i * 2, ' ') + (i % 2 == 0 ? "1 2" : "b c"));
  const auto snapshot = service_->routers()[0]->snapshot();
  std::promise<std::vector<Decision>> result;
  service_->route({"toy",
                   snapshot,
                   requests,
                   {},
                   [&](const auto& returned, const auto& decisions, const auto& /*failure*/) {
                     EXPECT_TRUE(returned == requests);
                     result.set_value(decisions);
                   }});
  EXPECT_TRUE(result.get_future().get() == snapshot->router.route_batch(requests));
  EXPECT_THAT(service_->metrics(), HasSubstr("turnout_batch_texts_sum 40\n"));
  EXPECT_THAT(service_->metrics(), Not(HasSubstr("turnout_batch_texts_count 1\n")));
  service_.reset();  // its thread may still be inside `result`
}

TEST_F(Fairness, TheWorkOfAClientThatHasGoneIsDropped) {
  hold_long_queue();
  {
    const RawClient client(port_);
    client.send(post(many_texts(99)));
    wait_for_metric("\nturnout_queue_texts 100\n");
  }
  wait_for_metric("\nturnout_connections 0\n");
  gate_.open();
  wait_for_metric("\nturnout_abandoned_total 1\n");
  wait_for_metric("\nturnout_request_memory_bytes 0\n");
  EXPECT_THAT(service_->metrics(), Not(HasSubstr("turnout_decisions_total{")));
}

TEST_F(Fairness, AnAnswerNeedsMemoryToo) {
  hold_long_queue();
  RawClient first(port_);
  RawClient second(port_);
  first.send(post(many_texts(199)));
  wait_for_metric("\nturnout_queue_texts 200\n");
  EXPECT_EQ(second.ask(post(many_texts(199))).status, 429);
  gate_.open();
  EXPECT_EQ(first.read_reply().status, 200);
}

TEST_F(Fairness, ParsingNeedsMemoryToo) {
  RawClient unfinished(port_);
  unfinished.send(post(std::string(20'000, ' ')).substr(0, 1000));
  wait_for_metric("\nturnout_request_memory_bytes 14464\n");
  std::string items = R"({"texts":[{})";
  while (items.size() < 30'000) items += ",{}";
  EXPECT_EQ(RawClient(port_).ask(post(items + "]}")).status, 429);
  EXPECT_EQ(RawClient(port_).ask(post(R"({"text":")" + std::string(30'000, 'b') + "\"}")).status, 200);
}

TEST_F(Fairness, AQueuedBodyHoldsMemoryAfterItsClientHasGone) {
  hold_long_queue();
  const std::string request = post(std::string(10'000, ' ') + R"({"text":"1 2 3"})");
  constexpr int kThatFit = 19;  // at four times its size, in three quarters of the memory
  for (int i = 1; i <= kThatFit; ++i) {
    const RawClient client(port_);
    client.send(request);
    wait_for_metric(fmt::format("\nturnout_request_memory_bytes {}\n", i * 4 * 10'016));
  }
  EXPECT_EQ(RawClient(port_).ask(request).status, 429);
  EXPECT_EQ(RawClient(port_).ask(post(R"({"text":"1 2 3"})")).status, 200);
  gate_.open();
  wait_for_metric("\nturnout_request_memory_bytes 0\n");
}

TEST_F(Fairness, FeedbackThatWaitsHasACapForEachKey) {
  const auto give = [&](const std::string& text, const char* key) {
    const std::string body = R"({"text":")" + text + R"(","route":null})";
    return RawClient(port_).ask(
        test::request_text("POST /v1/feedback", fmt::format("X-Turnout-Key: {}\r\n", key), body));
  };
  EXPECT_EQ(give("one", kKey).status, 200);
  EXPECT_EQ(give("two", kKey).status, 200);
  const auto refusal = give("three", kKey);
  EXPECT_EQ(refusal.status, 429);
  EXPECT_THAT(refusal.body, HasSubstr(R"("code":"too_many_waiting")"));
  EXPECT_EQ(give("three", kOtherKey).status, 200);
}

TEST_F(Fairness, NoBodyIsReadWithoutAKey) {
  const auto status_of = [&](const std::string& line) {
    return RawClient(port_).ask(line + " HTTP/1.1\r\nHost: a\r\nContent-Length: 2000000\r\n\r\n").status;
  };
  EXPECT_EQ(status_of("POST /v1/route"), 401);
  EXPECT_EQ(status_of("POST /nowhere"), 404);
  EXPECT_EQ(status_of("GET /healthz"), 413);
  EXPECT_THAT(service_->metrics(), HasSubstr(R"(endpoint="POST /v1/route",status="401"} 1)"));
}

}  // namespace
}  // namespace turnout::serving
