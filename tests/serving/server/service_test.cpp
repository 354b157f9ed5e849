#include "serving/server/service.h"

#include <future>
#include <latch>

#include "routing/router/toy_routes.h"
#include "serving/http/raw_client.h"
#include "support/support.h"

namespace turnout::serving {
namespace {

using namespace std::chrono_literals;
using test::RawClient;
using test::RawReply;
using test::request_text;
using testing::HasSubstr;

// A service with one worker, which a test can keep busy so that jobs wait.
class ServiceTest : public testing::Test {
 protected:
  void start(Config config = {}) {
    config.port = 0;
    config.workers = 1;
    config.store = folder_ / "store";
    config.routers = {
        {.name = "toy", .file = test::fixture("routers/v1/turnout.turnout"), .watch_every = 0ms}};
    service_ = std::make_unique<Service>(config, Runtime{.threads = 1}, [this](const std::string& line) {
      const std::scoped_lock lock(mutex_);
      log_ += line + "\n";
    });
    snapshot_ = service_->routers()[0]->snapshot();
  }

  void TearDown() override { release(); }

  void hold_worker() {
    const auto held = std::make_shared<std::promise<void>>();
    service_->route({"held", snapshot_, {}, {}, [this, held](const auto&... /*result*/) {
                       held->set_value();
                       released_.wait(false);
                     }});
    held->get_future().wait();
  }

  void release() {
    released_ = true;
    released_.notify_all();
  }

  // Not valid if the queue refused it.
  std::future<std::vector<Decision>> route(const std::vector<Request>& requests,
                                           const RouteOptions& options = {}) {
    const auto result = std::make_shared<std::promise<std::vector<Decision>>>();
    auto future = result->get_future();
    const auto done = [result, requests](const auto& returned, const auto& decisions, const auto& failure) {
      EXPECT_TRUE(returned == requests);
      failure ? result->set_exception(failure) : result->set_value(decisions);
    };
    if (!service_->route({"toy", snapshot_, requests, options, done})) return {};
    return future;
  }

  std::string log() {
    const std::scoped_lock lock(mutex_);
    return log_;
  }

  test::TempDir folder_;
  std::mutex mutex_;
  std::string log_;
  std::atomic<bool> released_{false};
  std::shared_ptr<const Snapshot> snapshot_;
  std::unique_ptr<Service> service_;
};

TEST_F(ServiceTest, RoutesWaitingJobsWithTheSameOptionsInOnePass) {
  start();
  hold_worker();
  const std::vector<Request> texts = test::toy_requests(2, 1);
  auto first = route({texts[0], texts[1]});
  auto bad = route({texts[2]}, {.allow = {"no such route"}});
  auto other = route({texts[3]}, {.top_k = 1});
  auto last = route({texts[4], texts[5], texts[2]});
  EXPECT_THAT(service_->metrics(), HasSubstr("\nturnout_queue_texts 7\n"));
  release();

  const Router& router = snapshot_->router;
  EXPECT_TRUE(first.get() == router.route_batch(std::vector{texts[0], texts[1]}));
  EXPECT_TRUE(last.get() == router.route_batch(std::vector{texts[4], texts[5], texts[2]}));
  EXPECT_EQ(other.get().at(0).candidates.size(), 1);
  EXPECT_THAT(test::error_of([&] { bad.get(); }), HasSubstr("no such route"));
  // The job that held the worker, the two that were alone, and one pass of five.
  const std::string metrics = service_->metrics();
  EXPECT_THAT(metrics,
              HasSubstr("turnout_batch_texts_bucket{le=\"4\"} 3\nturnout_batch_texts_bucket{le=\"8\"} 4\n"));
  EXPECT_THAT(metrics, HasSubstr("turnout_batch_texts_count 4\nturnout_batch_texts_sum 7\n"));
}

TEST_F(ServiceTest, KeepsSnapshotsApart) {
  start();
  hold_worker();
  auto before = route({"1 2 3"});
  const Router second =
      Router::load(test::fixture("routers/v1/cosine.turnout"), {test::fixture("models/mpnet")});
  const std::string first_version = snapshot_->router.info().version;
  snapshot_ = std::make_shared<Snapshot>(Snapshot{second, "", {}});
  auto after = route({"1 2 3"});
  release();
  EXPECT_EQ(before.get().at(0).router_version, first_version);
  EXPECT_EQ(after.get().at(0).router_version, second.info().version);
}

TEST_F(ServiceTest, RefusesWorkPastItsQueues) {
  start({.queue = {.texts = 3, .bytes = 400}});
  hold_worker();
  ASSERT_TRUE(route({"", ""}).valid());
  EXPECT_FALSE(route({"b", "c"}).valid());
  EXPECT_FALSE(route({std::string(250, 'b')}).valid());
  auto fits = route({""});
  ASSERT_TRUE(fits.valid());

  const auto running = std::make_shared<std::latch>(http::BlockingPool::kThreads);
  for (int i = 0; i < http::BlockingPool::kThreads; ++i) {
    service_->run_blocking(
        [this, running] {
          running->count_down();
          released_.wait(false);
        },
        "");
  }
  running->wait();
  for (std::size_t i = 0; i < http::BlockingPool::kMaxWaiting; ++i)
    ASSERT_TRUE(service_->run_blocking([] {}, ""));
  EXPECT_FALSE(service_->run_blocking([] {}, ""));
  EXPECT_TRUE(service_->run_blocking([] {}, "another caller"));
  const auto urgent = std::make_shared<std::promise<void>>();
  ASSERT_TRUE(service_->run_urgent([urgent] { urgent->set_value(); }, ""));
  urgent->get_future().get();

  release();
  fits.wait();
  const std::string metrics = service_->metrics();
  EXPECT_THAT(metrics, HasSubstr("turnout_overload_total{queue=\"blocking\"} 1\n"));
  EXPECT_THAT(metrics, HasSubstr("turnout_overload_total{queue=\"routing\"} 2\n"));
  EXPECT_THAT(metrics,
              HasSubstr(R"(turnout_decisions_total{route="",router="toy",verdict="out_of_scope"} 3)"));
  EXPECT_EQ(route({"a", "b", "c", "d"}).get().size(), 4);  // an empty queue takes a job of any size
}

TEST_F(ServiceTest, DispatchesAuthorizesAndCounts) {
  start();
  const auto name = [](const http::Request& request, const Author& /*author*/, const http::Respond& respond) {
    if (request.path[1] == "conflict") throw StateConflict("frozen");
    if (request.path[1] == "bug") throw std::logic_error("private\nreason");
    respond({.body = request.path[1]});
  };
  RawClient client(service_->listen(
      {{"GET", "/things/{name}", Access::kRouting, name}, {"PUT", "/things/{name}", Access::kAdmin, name}}));
  const auto expect = [&](const std::string& request, int status, const std::string& part) {
    const RawReply reply = client.ask(request);
    EXPECT_EQ(reply.status, status) << request;
    EXPECT_THAT(reply.head + reply.body, HasSubstr(part));
    EXPECT_THAT(reply.head, HasSubstr("X-Content-Type-Options: nosniff\r\n"));
  };
  expect(request_text("GET /things/a%2Fb"), 200, "\r\n\r\na/b");
  expect(request_text("GET /things/"), 404, "not_found");
  expect(request_text("GET /things/a/b"), 404, "not_found");
  expect(request_text("POST /things/a"), 405, "Allow: GET, HEAD, PUT\r\n");
  expect(request_text("GET /things/conflict"), 409, "frozen");
  expect(request_text("GET /things/bug"), 500, "see the server's log");
  expect(request_text("GET /things/a", "", "", "rebound.test"), 403, "allowed_hosts");
  expect(request_text("PUT /things/a", "Content-Type: application/x-www-form-urlencoded\r\n", "{}"), 415,
         "add -H 'Content-Type: application/json'");
  expect("nonsense\r\n\r\n", 400, "bad_request");

  EXPECT_THAT(log(), HasSubstr("a request failed: private\\nreason\n"));
  const std::string metrics = service_->metrics();
  EXPECT_THAT(metrics, HasSubstr(R"(turnout_requests_total{endpoint="GET /things/{name}",status="200"} 1)"));
  EXPECT_THAT(metrics, HasSubstr(R"(turnout_requests_total{endpoint="none",status="404"} 2)"));
  EXPECT_THAT(metrics, HasSubstr(R"(turnout_requests_total{endpoint="none",status="400"} 1)"));
  EXPECT_THAT(metrics,
              HasSubstr(R"(turnout_request_seconds_bucket{endpoint="GET /things/{name}",le="+Inf"} 4)"));
}

TEST_F(ServiceTest, AnswersWhatIsQueuedBeforeItStops) {
  start();
  hold_worker();
  const auto queued = std::make_shared<std::promise<void>>();
  const auto handle = [this, queued](const http::Request& /*request*/, const Author& /*author*/,
                                     const http::Respond& respond) {
    service_->route({"toy", snapshot_, {"1 2 3"}, {}, [respond](const auto&... /*result*/) { respond({}); }});
    queued->set_value();
  };
  auto client = std::make_unique<RawClient>(service_->listen({{"GET", "/", Access::kRouting, handle}}));
  client->send(request_text("GET /"));
  queued->get_future().wait();
  auto drained = std::async(std::launch::async, [&] { return service_->drain(); });
  while (service_->is_ready()) std::this_thread::yield();
  release();
  EXPECT_EQ(client->read_reply().status, 200);
  client.reset();
  EXPECT_TRUE(drained.get());
}

}  // namespace
}  // namespace turnout::serving
