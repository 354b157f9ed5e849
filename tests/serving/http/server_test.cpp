#include "serving/http/server.h"

#include <sys/resource.h>

#include <atomic>
#include <future>
#include <thread>

#include "serving/http/raw_client.h"
#include "support/support.h"

namespace turnout::serving::http {
namespace {

using namespace std::chrono_literals;
using test::RawClient;
using test::RawReply;
using test::request_text;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

void echo(const Request& request, const Respond& respond) {
  std::string text = request.method;
  for (const std::string& segment : request.path) text.append("|").append(segment);
  for (const auto& [name, value] : request.query) text.append("|").append(name).append("=").append(value);
  if (request.headers.contains("x-note")) text.append("|").append(request.headers.at("x-note"));
  respond({.body = text + "|" + request.body});
}

void expect_refusal(RawClient& client, int status, const std::string& code) {
  const RawReply reply = client.read_reply();
  EXPECT_EQ(reply.status, status) << reply.body;
  EXPECT_THAT(reply.body, testing::StartsWith(R"({"error":{"message":")"));
  EXPECT_THAT(reply.body, EndsWith(R"("param":null,"code":")" + code + "\"}}"));
  EXPECT_THAT(reply.head, HasSubstr("Connection: close\r\n"));
  EXPECT_EQ(client.read_to_end(), "");
}

constexpr const char* kChunked = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(HttpServer, AnswersRequestsOfOneConnectionInOrder) {
  const Server server({}, echo);
  RawClient client(server.port());
  client.send(request_text("POST /a%2Fb/c+d?q=x+y%26&flag", "X-Note: 1\r\nx-NOTE: 2\r\n", "body") +
              request_text("GET /"));
  EXPECT_EQ(client.read_reply().body, "POST|a/b|c+d|flag=|q=x y&|1, 2|body");
  EXPECT_EQ(client.read_reply().body, "GET|");
  // A trailer cannot pass for a header.
  EXPECT_EQ(client.ask(std::string(kChunked) + "2\r\nab\r\n1\r\nc\r\n0\r\nX-Note: late\r\n\r\n").body,
            "POST|abc");

  client.send(request_text("HEAD /x", "Connection: close\r\n"));
  const std::string head = client.read_to_end();
  EXPECT_THAT(head, HasSubstr("Content-Length: 6\r\n"));
  EXPECT_THAT(head, EndsWith("\r\n\r\n"));
}

TEST(HttpServer, AsksForABodyOnlyIfItWillTakeIt) {
  const Server server({.limits = {.body_bytes = 4}}, echo);
  RawClient client(server.port());
  const std::string start = "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: ";
  EXPECT_EQ(client.ask(start + "4\r\n\r\n").status, 100);
  EXPECT_EQ(client.ask("abcd").body, "POST|abcd");
  client.send(start + "5\r\n\r\n");
  expect_refusal(client, 413, "body_too_large");
}

TEST(HttpServer, RefusesWhatIsMalformedOrTooLarge) {
  std::atomic<std::size_t> refusals = 0;
  const Server server({.limits = {.body_bytes = 10}, .on_refusal = [&](int /*status*/) { ++refusals; }},
                      echo);
  const std::string filler(kMaxHeaderBytes + 1, 'a');
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"hello\r\n\r\n", 400, "bad_request"},
      {"GET / HTTP/1.1\r\n\r\n", 400, "bad_request"},
      {request_text("GET /", "Host: second\r\n"), 400, "bad_request"},
      {request_text("GET /%4"), 400, "bad_request"},
      {request_text("GET /?a=%zz"), 400, "bad_request"},
      {request_text("POST /", "Transfer-Encoding: gzip\r\n"), 400, "bad_request"},
      {request_text("POST /", "Transfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400, "bad_request"},
      {request_text("POST /", "", std::string(1'000'000, 'a')), 413, "body_too_large"},
      {std::string(kChunked) + "6\r\nabcdef\r\n6\r\nabcdef\r\n0\r\n\r\n", 413, "body_too_large"},
      {request_text("GET /", "X-Note: " + filler + "\r\n"), 431, "header_too_large"},
      {std::string(kChunked) + "1;" + filler, 431, "header_too_large"}};
  for (const auto& [text, status, code] : cases) {
    SCOPED_TRACE(text.substr(0, 90));
    RawClient client(server.port());
    client.send(text);
    expect_refusal(client, status, code);
  }
  EXPECT_EQ(refusals, cases.size());
}

TEST(HttpServer, KeepsEachHeaderOnItsLine) {
  const Server server({.headers = {{"X-Usual", "1"}, {"X-Either", "usual"}}},
                      [](const Request& request, const Respond& respond) {
                        respond({.headers = {{"X-Route", request.query.at("name")}, {"x-either", "own"}}});
                      });
  const std::string head =
      RawClient(server.port()).ask(request_text("GET /?name=a%0D%0ASet-Cookie:%00%7F")).head;
  EXPECT_THAT(head, EndsWith("\r\nX-Route: a??Set-Cookie:??\r\nx-either: own\r\nX-Usual: 1\r\n\r\n"));
}

TEST(HttpServer, AnswersForAHandlerThatDoesNot) {
  const Server server({}, [](const Request& request, const Respond& respond) {
    if (request.path.at(0) != "twice") return;
    respond({.body = "first"});
    respond({.body = "second"});
  });
  RawClient client(server.port());
  EXPECT_EQ(client.ask(request_text("GET /twice")).body, "first");
  EXPECT_EQ(client.ask(request_text("GET /dropped")).status, 500);
  EXPECT_EQ(RawClient(server.port()).ask(request_text("GET /")).status, 500);
}

TEST(HttpServer, DropsIdleClientsAndSlowSenders) {
  const Server idle({.limits = {.idle = 1ms}}, echo);
  EXPECT_EQ(RawClient(idle.port()).read_to_end(), "");

  const Server server({.limits = {.request = 100ms}}, echo);
  RawClient client(server.port());
  client.send("GET / HTTP/1.1\r\nX-Note: ");
  // Each byte comes in good time, and the whole never does.
  const std::jthread trickle([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && client.send("a")) std::this_thread::sleep_for(10ms);
  });
  expect_refusal(client, 408, "request_timeout");
}

TEST(HttpServer, LimitsConnections) {
  std::atomic<std::size_t> open = 0;
  const Server server({.limits = {.connections = 1}, .on_connections = [&](std::size_t now) { open = now; }},
                      echo);
  {
    RawClient first(server.port());
    RawClient second(server.port());
    second.send(request_text("GET /"));
    expect_refusal(second, 503, "too_many_connections");
    EXPECT_EQ(first.ask(request_text("GET /")).status, 200);
  }
  while (open > 0) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(RawClient(server.port()).ask(request_text("GET /")).status, 200);
}

// UBSan, which is built in with ASan, opens a pipe to check a type. The other builds run this test.
#ifndef __SANITIZE_ADDRESS__
TEST(HttpServer, OutlastsAShortageOfDescriptors) {
  std::promise<std::string> complaint;
  const Server server({.log = [&](const std::string& line) { complaint.set_value(line); }}, echo);
  RawClient client;
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  std::future<std::string> heard = complaint.get_future();
  const rlimit none{0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  client.connect_to(server.port());
  heard.wait();
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(heard.get(), HasSubstr("too many open files"));
  EXPECT_EQ(client.ask(request_text("GET /")).status, 200);
}
#endif

TEST(HttpServer, StreamsInChunksAndShowsAFailure) {
  const Server server({}, [](const Request& request, const Respond& respond) {
    respond(
        {.body = "one", .more = [fails = !request.path.empty(), calls = 0](const Deliver& deliver) mutable {
           const bool is_first = calls++ == 0;
           deliver(is_first ? "0123456789" : "", !is_first && fails);
         }});
  });
  RawClient client(server.port());
  EXPECT_THAT(client.ask(request_text("GET /")).head, HasSubstr("Transfer-Encoding: chunked\r\n"));
  EXPECT_EQ(client.read_through("\r\n\r\n"), "3\r\none\r\na\r\n0123456789\r\n0\r\n\r\n");
  EXPECT_EQ(client.ask(request_text("GET /fails")).status, 200);
  EXPECT_EQ(client.read_to_end(), "3\r\none\r\na\r\n0123456789\r\n");

  RawClient old(server.port());
  EXPECT_THAT(old.ask("GET / HTTP/1.0\r\n\r\n").head, Not(HasSubstr("chunked")));
  EXPECT_EQ(old.read_to_end(), "one0123456789");
}

TEST(HttpServer, MakesNoMoreThanAReaderTakesAndDropsOneThatStops) {
  std::atomic<int> megabytes = 0;
  std::promise<void> closed;
  const auto on_connections = [&](std::size_t open) {
    if (open == 0) closed.set_value();
  };
  const Server server({.limits = {.response = 100ms}, .on_connections = on_connections},
                      [&](const Request& /*request*/, const Respond& respond) {
                        respond({.more = [&](const Deliver& deliver) {
                          deliver(std::string(++megabytes < 200 ? 1 << 20 : 0, 'a'), false);
                        }});
                      });
  const RawClient client(server.port());
  client.send(request_text("GET /"));
  ASSERT_EQ(closed.get_future().wait_for(30s), std::future_status::ready);
  EXPECT_LT(megabytes, 100);
}

TEST(HttpServer, DrainsWhatIsInFlight) {
  std::promise<Respond> held;
  Server server({}, [&](const Request& /*request*/, Respond respond) { held.set_value(std::move(respond)); });
  RawClient idle(server.port());
  {
    RawClient busy(server.port());
    busy.send(request_text("GET /"));
    const Respond respond = held.get_future().get();
    EXPECT_FALSE(server.drain(1ms));
    EXPECT_EQ(idle.read_to_end(), "");
    respond({.body = "late"});
    const RawReply reply = busy.read_reply();
    EXPECT_EQ(reply.body, "late");
    EXPECT_THAT(reply.head, HasSubstr("Connection: close\r\n"));
  }
  EXPECT_TRUE(server.drain(30s));
  EXPECT_FALSE(RawClient().connect_to(server.port()));
}

TEST(HttpServer, LetsAResponseOutliveIt) {
  std::promise<Respond> held;
  auto server = std::make_unique<Server>(ServerOptions(), [&](const Request& /*request*/, Respond respond) {
    held.set_value(std::move(respond));
  });
  RawClient client(server->port());
  client.send(request_text("GET /"));
  const Respond respond = held.get_future().get();
  server.reset();
  respond({});
  EXPECT_EQ(client.read_to_end(), "");
}

TEST(HttpServer, SaysWhyItCannotListen) {
  const Server first({}, echo);
  EXPECT_THAT(test::error_of([&] { Server({.port = first.port()}, echo).port(); }),
              HasSubstr("address already in use"));
}

}  // namespace
}  // namespace turnout::serving::http
