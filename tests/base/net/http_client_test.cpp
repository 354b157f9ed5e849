#include "base/net/http_client.h"

#include "support/mock_server.h"

namespace turnout::inline base {
namespace {

using namespace test;

using testing::HasSubstr;
using testing::Not;

struct Fetched {
  HttpResponse response;
  std::optional<std::uint64_t> first_offset;
  std::string body;
};

Fetched fetch(const HttpRequest& request) {
  Fetched fetched;
  fetched.response = HttpClient().get(request, [&](std::uint64_t offset, std::string_view bytes) {
    if (!fetched.first_offset) fetched.first_offset = offset;
    EXPECT_EQ(offset, *fetched.first_offset + fetched.body.size());
    fetched.body += bytes;
  });
  return fetched;
}

MockServer::Handler always(const MockReply& reply) {
  return [reply](const MockRequest&) { return reply; };
}

MockReply redirect_to(const std::string& location) {
  return {302, {{"Location", location}}, "moved"};
}

// Whether the NetworkError that the request must throw says that a connection broke.
bool is_cut_off(const HttpRequest& request) {
  try {
    fetch(request);
  } catch (const NetworkError& error) {
    return error.cut_off();
  }
  throw std::logic_error("expected a NetworkError");
}

TEST(HttpClient, HeadSendsAndReadsHeaders) {
  MockServer server(always({200, {{"X-Mixed-Case", " Value "}}, "12345"}));
  const HttpResponse response = HttpClient().head({server.url() + "/a?b", {{"x-asked", "yes"}}});
  EXPECT_EQ(response.status, 200);
  EXPECT_EQ(response.header("x-mixed-case"), "Value");
  EXPECT_EQ(response.header("absent"), "");
  EXPECT_EQ(response.number("content-length"), 5);
  EXPECT_EQ(response.number("x-mixed-case"), std::nullopt);
  const MockRequest seen = server.take_requests().at(0);
  EXPECT_EQ(seen.method + " " + seen.target + " " + seen.header("x-asked"), "HEAD /a?b yes");
}

TEST(HttpClient, StreamsABodyLargerThanItsBuffer) {
  std::string body;
  for (int i = 0; i < 200'000; ++i) body += std::to_string(i);
  const MockServer server(always({.body = body}));
  const Fetched fetched = fetch({server.url()});
  EXPECT_EQ(fetched.first_offset, 0);
  EXPECT_TRUE(fetched.body == body);
}

TEST(HttpClient, OffsetsSayWhetherTheRangeWasHonoured) {
  const MockServer honours([](const MockRequest& request) { return serve_bytes(request, "0123456789"); });
  const Fetched tail = fetch({.url = honours.url(), .first_byte = 7});
  EXPECT_EQ(tail.first_offset, 7);
  EXPECT_EQ(tail.body, "789");

  const MockServer ignores(always({.body = "0123456789"}));
  EXPECT_EQ(fetch({.url = ignores.url(), .first_byte = 7}).first_offset, 0);

  const MockServer garbles(always({206, {}, "789"}));
  EXPECT_THAT(error_of([&] { fetch({.url = garbles.url(), .first_byte = 7}); }), HasSubstr("invalid range"));
}

TEST(HttpClient, ReturnsAnErrorStatusWithoutItsBody) {
  for (const std::size_t size : {10, 1'000'000}) {
    const MockServer server(always({503, {}, std::string(size, 'x')}));
    const Fetched fetched = fetch({server.url()});
    EXPECT_EQ(fetched.response.status, 503);
    EXPECT_EQ(fetched.body.size(), 0);
  }
}

TEST(HttpClient, KeepsAuthorizationOnlyWithinTheOrigin) {
  MockServer other(always({.body = "found"}));
  MockServer first([&](const MockRequest& request) {
    return redirect_to(request.target == "/a" ? "/b" : other.url() + "/c");
  });
  const Fetched fetched = fetch({first.url() + "/a", {{"authorization", "secret"}, {"x-kept", "yes"}}});
  EXPECT_EQ(fetched.body, "found");
  EXPECT_EQ(fetched.response.url, other.url() + "/c");
  EXPECT_EQ(first.take_requests().at(1).header("authorization"), "secret");
  const MockRequest seen = other.take_requests().at(0);
  EXPECT_EQ(seen.header("authorization"), "");
  EXPECT_EQ(seen.header("x-kept"), "yes");
}

TEST(HttpClient, StopsAtARedirectThatTheRuleRefuses) {
  MockServer server(always(redirect_to("next")));
  const HttpResponse response =
      HttpClient().head({server.url() + "/a/b"}, [](const HttpResponse&) { return false; });
  EXPECT_EQ(response.status, 302);
  EXPECT_EQ(response.redirect, server.url() + "/a/next");
  EXPECT_EQ(server.take_requests().size(), 1);
}

TEST(HttpClient, GivesUpOnARedirectLoop) {
  const MockServer server(always(redirect_to("/")));
  EXPECT_THAT(error_of([&] { fetch({server.url()}); }), HasSubstr("redirected more than 10 times"));
}

TEST(HttpClient, SpeaksOnlyHttp) {
  const TempDir dir;
  const std::string file = "file://" + dir.write("a", "text").string();
  EXPECT_THAT(error_of([&] { fetch({file}); }), HasSubstr("not an http or https URL"));
  const MockServer server(always(redirect_to(file)));
  EXPECT_THAT(error_of([&] { fetch({server.url()}); }), HasSubstr("not an http or https URL"));
}

TEST(HttpClient, RefusesALineBreakInAHeader) {
  MockServer server(always({}));
  EXPECT_THAT(error_of([&] { fetch({server.url(), {{"a", "b\r\nc: d"}}}); }), HasSubstr("control character"));
  EXPECT_TRUE(server.take_requests().empty());
}

TEST(HttpClient, ACallbacksExceptionReachesTheCallerAndLeavesTheClientUsable) {
  const MockServer server(always({.body = "body"}));
  HttpClient client;
  EXPECT_THROW(
      client.get({server.url()}, [](std::uint64_t, std::string_view) { throw std::range_error(""); }),
      std::range_error);
  EXPECT_EQ(client.head({server.url()}).status, 200);
}

TEST(HttpClient, TellsABrokenConnectionFromNoAnswer) {
  const MockServer breaks(always({.body = "0123456789", .cut_after = 4}));
  EXPECT_TRUE(is_cut_off({breaks.url()}));
  const LoopbackPort closed;
  EXPECT_FALSE(is_cut_off({closed.url()}));
  const MockServer stalls(always({.silent = true}));
  EXPECT_FALSE(is_cut_off({.url = stalls.url(), .stall_timeout = std::chrono::seconds(1)}));
}

TEST(HttpClient, MessagesShowNoSecretsOfTheUrl) {
  const LoopbackPort closed;
  const std::string url = "http://me:secret@" + closed.url().substr(7) + "/?signature=secret";
  const std::string message = error_of([&] { fetch({url}); });
  EXPECT_THAT(message, testing::StartsWith(closed.url() + ": "));
  EXPECT_THAT(message, Not(HasSubstr("secret")));
}

TEST(HttpClient, GoesThroughAProxyButNotToLoopback) {
  MockServer proxy(always({.body = "proxied"}));
  const MockServer local(always({.body = "direct"}));
  const ScopedEnv use("http_proxy", proxy.url());
  const ScopedEnv except("no_proxy", std::nullopt);
  const ScopedEnv except_in_capitals("NO_PROXY", std::nullopt);
  EXPECT_EQ(fetch({local.url() + "/a"}).body, "direct");
  EXPECT_EQ(fetch({"http://elsewhere.invalid/a"}).body, "proxied");
  EXPECT_EQ(proxy.take_requests().at(0).target, "http://elsewhere.invalid/a");
}

TEST(HttpClient, PostsAndKeepsTheBodyOfAnyStatus) {
  MockServer server([](const MockRequest& request) { return MockReply{400, {}, "no: " + request.body}; });
  HttpClient client;
  EXPECT_EQ(client.post({server.url()}, "a body", 10).body, "no: a body");
  EXPECT_EQ(client.post({server.url()}, {}, 10).body, "no: ");
  EXPECT_THAT(error_of([&] { client.post({server.url()}, "a body", 9); }), HasSubstr("over 9 bytes"));
  EXPECT_EQ(server.take_requests().at(0).method, "POST");
}

TEST(Origin, IsSchemeHostAndPort) {
  EXPECT_EQ(origin_of("HTTPS://me:pw@Hub.Example:443/a?b"), "https://hub.example");
  EXPECT_EQ(origin_of("http://hub.example:443"), "http://hub.example:443");
  EXPECT_EQ(origin_of("hub.example"), std::nullopt);
  EXPECT_EQ(origin_of("ftp://hub.example"), std::nullopt);
}

}  // namespace
}  // namespace turnout::inline base
