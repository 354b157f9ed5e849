// What a request may hold of the server, and how its client's leaving is seen.
#include <future>
#include <thread>

#include "serving/http/raw_client.h"
#include "serving/http/server.h"
#include "support/support.h"

namespace turnout::serving::http {
namespace {

using test::RawClient;
using test::request_text;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::size_t kFree = Reservation::kFreeBytes;

void count_body(const Request& request, const Respond& respond) {
  respond({.body = std::to_string(request.body.size())});
}

Admission by_name(const Request& head) {
  if (!head.headers.contains("x-name")) return {.refusal = Response{.status = 401}};
  return {.caller = head.headers.at("x-name"), .memory_per_byte = 2};
}

std::string announce(const std::string& name, std::size_t bytes) {
  return "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nX-Name: " + name +
         "\r\nContent-Length: " + std::to_string(bytes) + "\r\n\r\n";
}

void wait_until(const std::function<bool()>& holds) {
  for (int i = 0; i < 30'000 && !holds(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(holds());
}

TEST(Budget, LeavesSomeForTheNextCaller) {
  const auto budget = std::make_shared<Budget>(1600);
  {
    Reservation first(budget, "a");
    Reservation second(budget, "a");
    Reservation other(budget, "b");
    EXPECT_TRUE(first.resize(kFree + 1000));
    EXPECT_FALSE(second.resize(kFree + 201));
    EXPECT_TRUE(second.resize(kFree + 200));
    EXPECT_FALSE(other.grow_to(kFree + 301));
    EXPECT_TRUE(other.grow_to(kFree + 300));
    EXPECT_FALSE(other.grow_by(1));
    EXPECT_TRUE(Reservation(budget, "b").resize(kFree));
    EXPECT_TRUE(first.resize(kFree + 999));
    EXPECT_EQ(budget->used(), 1499);
  }
  EXPECT_EQ(budget->used(), 0);
  EXPECT_TRUE(Reservation(budget, "a").resize(kFree + 5000));  // alone
}

TEST(HttpAdmission, RefusesBeforeTheBodyComes) {
  const Server server({.admit = by_name}, count_body);
  RawClient client(server.port());
  // What has come whole is skipped, and the connection is kept.
  EXPECT_EQ(client.ask(request_text("POST /", "", "GET / HTTP/1.1\r\n")).status, 401);
  EXPECT_EQ(client.ask(request_text("POST /", "X-Name: a\r\n", "abc")).body, "3");
  EXPECT_THAT(client.ask("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2000000\r\n\r\n").head,
              AllOf(StartsWith("HTTP/1.1 401"), HasSubstr("Connection: close")));
  // A client that sends it all before it reads is still told.
  EXPECT_EQ(RawClient(server.port()).ask(request_text("POST /", "", std::string(20 << 20, 'a'))).status, 401);
}

TEST(HttpAdmission, KeepsBodiesWithinTheBudget) {
  const auto budget = std::make_shared<Budget>(4 << 20);
  const Server server({.admit = by_name, .memory = budget}, count_body);
  auto first = std::make_unique<RawClient>(server.port());
  EXPECT_EQ(first->ask(announce("a", 1 << 20)).status, 100);
  EXPECT_EQ(budget->used(), (2 << 20) - kFree);
  EXPECT_THAT(RawClient(server.port()).ask(announce("a", 1 << 20)).head,
              AllOf(StartsWith("HTTP/1.1 429"), HasSubstr("Retry-After: 1")));
  const std::string chunked =
      "POST / HTTP/1.1\r\nHost: a\r\nX-Name: a\r\nTransfer-Encoding: chunked\r\n\r\n100000\r\n" +
      std::string(1 << 20, 'a') + "\r\n0\r\n\r\n";
  EXPECT_EQ(RawClient(server.port()).ask(chunked).status, 429);
  EXPECT_EQ(RawClient(server.port()).ask(request_text("POST /", "X-Name: a\r\n", "small")).body, "5");
  wait_until([&] { return budget->used() == (2 << 20) - kFree; });
  EXPECT_EQ(RawClient(server.port()).ask(announce("b", 1 << 19)).status, 100);
  first.reset();
  wait_until([&] { return budget->used() == 0; });
  EXPECT_EQ(RawClient(server.port()).ask(chunked).body, "1048576");
}

TEST(HttpAdmission, RefusesInTheShapeThatItWasGiven) {
  const auto admit = [](const Request& head) -> Admission {
    const ErrorShape plain = [](int status, const std::string& code, const std::string& /*message*/,
                                const std::string& /*param*/) { return Response{status, code}; };
    return {.body_bytes = 1 << 20, .error = head.path.empty() ? plain : error_response};
  };
  const auto budget = std::make_shared<Budget>(1);
  const Server server(
      {.limits = {.request = std::chrono::milliseconds(300)}, .admit = admit, .memory = budget}, count_body);
  const auto answer = [&](const std::string& rest) {
    return RawClient(server.port()).ask("POST / HTTP/1.1\r\nHost: a\r\n" + rest).body;
  };
  Reservation other(budget, "other");
  ASSERT_TRUE(other.resize(2 * kFree));
  EXPECT_EQ(answer("Content-Length: 2000000\r\n\r\n"), "body_too_large");
  EXPECT_EQ(answer("Content-Length: 1000000\r\n\r\n"), "overloaded");
  EXPECT_EQ(answer("Content-Length: 1\r\n\r\n"), "request_timeout");
  EXPECT_EQ(answer("Transfer-Encoding: chunked\r\n\r\nzz\r\n"), "bad_request");
  // The next request on a connection does not inherit it.
  RawClient client(server.port());
  EXPECT_EQ(client.ask(request_text("POST /")).status, 200);
  EXPECT_THAT(client.ask("nonsense\r\n\r\n").body, StartsWith(R"({"error":)"));
}

TEST(HttpAdmission, CountsRepliesThatAreNotTaken) {
  constexpr std::size_t kReply = 48 << 20;  // more than the kernel buffers
  const auto budget = std::make_shared<Budget>(2 * kReply);
  const Server server({.memory = budget}, [](const Request& /*request*/, const Respond& respond) {
    respond({.body = std::string(kReply, 'a')});
  });
  {
    RawClient slow(server.port());
    slow.send(request_text("GET /"));
    EXPECT_THAT(slow.read_through("\r\n"), HasSubstr("200"));
    EXPECT_EQ(RawClient(server.port()).ask(request_text("GET /")).status, 429);
  }
  wait_until([&] { return budget->used() == 0; });
}

TEST(HttpAdmission, RefusesAHeaderOfTooManyParts) {
  const Server server({}, count_body);
  std::string lines;
  for (std::size_t i = 0; i < kMaxHeaderLines - 2; ++i) lines += "a: b\r\n";
  EXPECT_EQ(RawClient(server.port()).ask(request_text("GET /", lines)).status, 200);
  EXPECT_EQ(RawClient(server.port()).ask(request_text("GET /", lines + "a: b\r\n")).status, 431);
  EXPECT_EQ(RawClient(server.port()).ask(request_text("GET " + std::string(300, '/'))).status, 400);
}

TEST(HttpAdmission, OneAddressCannotKeepTheOthersOut) {
  const Server server({.limits = {.connections = 2}}, count_body);
  RawClient idle(server.port());
  RawClient sending(server.port());
  EXPECT_EQ(sending.ask(announce("a", 1)).status, 100);
  EXPECT_EQ(RawClient(server.port()).read_reply().status, 503);
  RawClient other;
  other.come_from("127.0.0.2");
  other.connect_to(server.port());
  EXPECT_EQ(other.ask(request_text("GET /")).status, 200);
  EXPECT_EQ(sending.ask("a").body, "1");
}

TEST(HttpServer, PassesLongHeadersWhole) {
  const std::string value = std::string(10'000, 'a') + "\té";
  const Server server({}, [&](const Request& /*request*/, const Respond& respond) {
    respond({.headers = {{"x_long.name", value}}});
  });
  EXPECT_THAT(RawClient(server.port()).ask(request_text("GET /")).head,
              HasSubstr("\r\nx_long.name: " + value + "\r\n"));
}

class Departure : public testing::Test {
 protected:
  void SetUp() override {
    client_->send(request_text("GET /"));
    std::tie(stop_, respond_) = held_.get_future().get();
  }

  Deliver start_stream() {
    respond_({.body = "one", .more = [this](Deliver deliver) {
                std::exchange(is_first_, false) ? asked_.set_value(std::move(deliver)) : deliver("", false);
              }});
    EXPECT_THAT(client_->read_through("one\r\n"), StartsWith("HTTP/1.1 200"));
    return asked_.get_future().get();
  }

  std::promise<std::pair<std::stop_token, Respond>> held_;
  std::promise<Deliver> asked_;
  bool is_first_ = true;
  const Server server_{{}, [this](const Request& request, const Respond& respond) {
                         held_.set_value({request.watch_client(), respond});
                       }};
  std::unique_ptr<RawClient> client_ = std::make_unique<RawClient>(server_.port());
  std::stop_token stop_;
  Respond respond_;
};

TEST_F(Departure, IsSeenWhileTheClientWaits) {
  client_.reset();
  wait_until([&] { return stop_.stop_requested(); });
}

TEST_F(Departure, IsSeenInTheMiddleOfAStream) {
  const Deliver deliver = start_stream();
  client_.reset();
  wait_until([&] { return stop_.stop_requested(); });
}

TEST_F(Departure, IsNotAClientThatHasFinishedSending) {
  client_->finish_sending();
  EXPECT_EQ(client_->read_through("H"), "H");
  EXPECT_FALSE(stop_.stop_requested());
  respond_({.body = "answer"});
  EXPECT_THAT(client_->read_to_end(),
              AllOf(StartsWith("TTP/1.1 200 OK\r\n"), testing::EndsWith("\r\n\r\nanswer")));
}

TEST_F(Departure, IsNotOneThatFinishesSendingDuringAStream) {
  const Deliver deliver = start_stream();
  client_->finish_sending();
  EXPECT_EQ(client_->read_through("0"), "0");
  deliver("two", false);
  EXPECT_EQ(client_->read_to_end(), "3\r\ntwo\r\n0\r\n\r\n");
}

TEST_F(Departure, NeverMakesABrokenStreamLookWhole) {
  const Deliver deliver = start_stream();
  client_->finish_sending();
  EXPECT_EQ(client_->read_through("0"), "0");
  deliver("", true);
  EXPECT_EQ(client_->read_to_end(), "1\r\n");
}

}  // namespace
}  // namespace turnout::serving::http
