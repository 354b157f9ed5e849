// The gateway between real sockets, so that the sanitizers see its threads. tests/gateway has the faults of
// the wire, and real clients and servers.
#include <fmt/core.h>

#include <deque>
#include <future>
#include <semaphore>
#include <thread>

#include "serving/gateway/gateway_fixture.h"

namespace turnout::serving::gateway_test {
namespace {

using namespace std::chrono_literals;
using test::RawClient;
using testing::HasSubstr;
using testing::Not;

TEST_F(GatewayTest, ChangesOnlyTheModelAndReportsIt) {
  start();
  const std::string rest = R"( , "x":1.10e2,"messages":[)" + turn("user", kDigits) + "] }";
  EXPECT_EQ(outcome(post(R"({ "model" : "auto")" + rest, "X-Request-Id: mine\r\n")), "200 a/sums route");
  EXPECT_THAT(reply_.body, HasSubstr(R"("got":{ "model" : "sums")" + rest + "}"));
  EXPECT_EQ(header("Route") + " " + header("Verdict"), "digits routed");
  const LoggedDecision decision = logged();
  EXPECT_EQ(decision.gateway, (Relayed{"a", "sums", "route"}));
  EXPECT_EQ(header("Certainty"), fmt::format("{:.3f}", decision.certainty.value()));
  EXPECT_EQ(decision.request_id, "mine");
  EXPECT_EQ(decision.request, Request(kDigits));

  EXPECT_EQ(outcome(post(chat(turn("user", "")))), "200 b/plain default");
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits), "words"))), "200 b/words named");
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits), "other"))), "404 / ");
  // Past the limit of the other endpoints, and read off the I/O thread.
  a_.answer({.body = "{}"});
  EXPECT_EQ(outcome(post(chat(turn("system", std::string(100'000, ' ')) + "," + turn("user", kDigits)))),
            "200 a/sums route");
  const std::string metrics = service_->metrics();
  EXPECT_THAT(metrics, HasSubstr(R"(turnout_decision_certainty_count{router="main"} 3)"));
  EXPECT_THAT(metrics, HasSubstr(R"(turnout_gateway_requests_total{route="digits",upstream="a"} 2)"));
  EXPECT_THAT(metrics,
              HasSubstr(R"(turnout_gateway_tokens_total{kind="input",route="digits",upstream="a"} 7)"));
  EXPECT_THAT(metrics, HasSubstr(R"(turnout_gateway_refusals_total{code="model_not_found"} 1)"));
}

TEST_F(GatewayTest, FailsOverOnlyForTheUpstreamsFault) {
  start();
  const std::string request = post(chat(turn("user", kDigits)));
  for (const int status : {200, 307, 401, 429, 500}) {
    a_.answer({.status = status});
    EXPECT_EQ(outcome(request), "200 b/plain failover") << status;
  }
  b_.answer({.status = 429, .body = "last", .headers = {{"Retry-After", "9"}}});
  EXPECT_EQ(outcome(request), "429 b/plain failover");
  EXPECT_THAT(reply_.head + reply_.body, AllOf(HasSubstr("retry-after: 9"), testing::EndsWith("last")));
  a_.answer({.status = 400});
  EXPECT_EQ(outcome(request), "400 a/sums route");
  EXPECT_THAT(service_->metrics(), HasSubstr(R"(errors_total{cause="500",route="digits",upstream="a"} 2)"));
}

TEST_F(GatewayTest, KeepsConversationsWhereTheyBeganThroughARestart) {
  start();
  a_.answer({.status = 500});
  const std::string pinned = "X-Turnout-Conversation: one\r\n";
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits)), pinned)), "200 b/plain failover");
  EXPECT_EQ(outcome(post(fmt::format(R"({{"model":"auto","input":"{}"}})", kLetters), "", "responses")),
            "200 b/words route");
  EXPECT_EQ(outcome(post(chat(turn("user", "")), pinned)), "200 b/plain default");
  a_.act(nullptr);
  start("strength: [[sums, plain]]");

  const auto loop = [](const char* call) {
    return post(chat(fmt::format(R"({},{{"role":"tool","tool_call_id":"{}","content":"x"}},{})",
                                 turn("user", kDigits), call,
                                 turn("user", "<system-reminder>b c</system-reminder>"))));
  };
  const auto after = [](const char* id) {
    return post(fmt::format(R"({{"model":"auto","input":"{}","previous_response_id":"{}"}})", kDigits, id),
                "", "responses");
  };
  EXPECT_EQ(outcome(loop("call_b1")), "200 b/plain tool_loop");
  EXPECT_EQ(outcome(loop("unknown")), "200 a/sums route");
  EXPECT_EQ(outcome(after("b2")), "200 b/words previous_response");
  EXPECT_EQ(outcome(after("unknown")), "400 / ");
  EXPECT_THAT(RawClient(port_).ask(test::request_text("GET /v1/responses/b2")).body, HasSubstr(R"("id":"b)"));
  EXPECT_EQ(outcome(post(chat(turn("user", "a title"), "sums"), pinned)), "200 a/sums named");
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits)), pinned)), "200 b/plain pinned");
  b_.answer({.status = 500});
  EXPECT_EQ(outcome(loop("call_b1")), "500 b/plain tool_loop");
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits)), pinned)), "200 a/sums failover");
  b_.act(nullptr);
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits)), pinned)), "200 b/plain pinned");
}

TEST_F(GatewayTest, ConfinesAMatchInAnyTurn) {
  start("restrictive: {route: marks, router: guard, to: {upstream: a, model: safe}}");
  const std::string question = "," + turn("user", kLetters);
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits) + question))), "200 b/words route");
  std::string filler;
  for (int i = 0; i < 60; ++i) filler += std::string(kDigits) + "\\n";
  std::string secret;
  for (int i = 0; i < 120; ++i) secret += std::string(kMarks) + "\\n";
  for (const std::string& earlier :
       {turn("system", kMarks), turn("user", kMarks), turn("assistant", kMarks), turn("tool", kMarks),
        turn("user", fmt::format("{0}{1}{0}", filler, secret)), turn("tool", "1 2 4111 1111 1111 1111"),
        turn("user", "<system-reminder>" + secret + "</system-reminder>")}) {
    EXPECT_EQ(outcome(post(chat(earlier + question))), "200 a/safe confined") << earlier;
    EXPECT_EQ(header("Confined"), "marks");
  }
  EXPECT_FALSE(logged().request);

  const std::string pinned = "X-Turnout-Conversation: one\r\n";
  EXPECT_EQ(outcome(post(chat(turn("user", kMarks), "words"), pinned)), "403 / ");
  const Relayed refused = logged().gateway.value();
  EXPECT_EQ(refused.reason + " " + refused.matches.at(0).part, "confined messages[0].content");
  EXPECT_EQ(outcome(post(chat(turn("user", kLetters)), pinned)), "200 a/safe confined");
  a_.answer({.status = 503});
  EXPECT_EQ(outcome(post(chat(turn("user", kMarks)))), "503 a/safe confined");
  a_.act(nullptr);
  LiveRouter& guard = *service_->routers()[1];
  EXPECT_THROW(guard.submit({.kind = StoredChange::Kind::kRemoveRoute, .route = "marks"}, {"", true}),
               StateConflict);
  // Only erasing can leave it too few examples.
  for (const char mark : std::string_view(kMarks)) {
    if (mark != ' ') guard.erase(Erasure(std::string(1, mark)));
  }
  EXPECT_EQ(outcome(post(chat(turn("user", kLetters)))), "200 a/safe confined");
  EXPECT_EQ(b_.calls(), 1);
}

TEST_F(GatewayTest, ConfinesAConversationAtOnceAndForGood) {
  start("restrictive: {route: marks, to: {upstream: a, model: safe}}");
  const std::string pinned = "X-Turnout-Conversation: one\r\n";
  const auto hold = [&](MockUpstream& upstream, RawClient& client, const char* text) {
    const auto held = std::make_shared<std::promise<http::Respond>>();
    upstream.act(
        [=](const http::Request& /*request*/, const http::Respond& respond) { held->set_value(respond); });
    client.send(post(chat(turn("user", text)), pinned));
    http::Respond respond = held->get_future().get();
    upstream.act(nullptr);
    return respond;
  };
  RawClient first(port_);
  RawClient second(port_);
  const http::Respond answer_public = hold(b_, first, kLetters);
  const http::Respond answer_private = hold(a_, second, kMarks);
  EXPECT_EQ(outcome(post(chat(turn("user", kLetters), "words"), pinned)), "403 / ");
  answer_public({.body = "{}"});
  EXPECT_EQ(first.read_reply().status, 200);
  start("restrictive: {route: marks, to: {upstream: a, model: safe}}");
  EXPECT_EQ(outcome(post(chat(turn("user", kLetters)), pinned)), "200 a/safe confined");
}

TEST_F(GatewayTest, ConfinesWhatItCannotReadUnlessThatIsAllowed) {
  std::string long_text;
  for (int i = 0; i < 20; ++i) long_text += std::string(kLetters) + " ";
  const std::string sound =
      R"({"role":"system","content":[{"type":"input_audio"}]},)" + turn("user", kLetters);
  for (const std::string allowed : {"images", "too_long", "media"}) {
    start("read_bytes: 256\n  restrictive: {route: marks, to: {upstream: a, model: safe}, allow: " + allowed +
          "}");
    EXPECT_EQ(outcome(post(chat(turn("user", long_text)))),
              allowed == "too_long" ? "200 b/words route" : "200 a/safe confined");
    EXPECT_EQ(outcome(post(chat(sound))), allowed == "media" ? "200 b/words route" : "200 a/safe confined");
  }
  EXPECT_THAT(test::error_of([&] { start("restrictive: {route: mark, to: {upstream: a, model: safe}}"); }),
              HasSubstr("'mark' is not in the router"));
}

TEST_F(GatewayTest, ConfinesARequestWithTooMuchToRead) {
  start("restrictive: {route: marks, to: {upstream: a, model: safe}}");
  std::string text;
  while (text.size() < 16'000) text += std::string(kLetters) + " ";
  const auto outcome_with = [&](int copies) {
    std::string turns;
    for (int i = 0; i < copies; ++i) turns += turn("system", text) + ",";
    return outcome(post(chat(turns + turn("user", kLetters))));
  };
  EXPECT_EQ(outcome_with(250), "200 b/words route");
  EXPECT_EQ(outcome_with(270), "200 a/safe confined");
}

TEST_F(GatewayTest, KeepsAClearedMatchThroughARestart) {
  const std::string restriction = "restrictive: {route: marks, to: {upstream: a, model: safe}}";
  start(restriction);
  const std::string request = post(chat(turn("system", kMarks) + "," + turn("user", kLetters)));
  EXPECT_EQ(outcome(request), "200 a/safe confined");
  const std::string fingerprint = logged().gateway->matches.at(0).fingerprint;
  EXPECT_EQ(outcome(post(R"({"fingerprints":["all"]})", "", "screen/cleared")), "400 / ");
  EXPECT_EQ(outcome(post(R"({"fingerprints":[")" + fingerprint + "\"]}", "", "screen/cleared")), "200 / ");
  start(restriction);
  EXPECT_EQ(outcome(request), "200 b/words route");
  EXPECT_EQ(outcome(test::request_text("DELETE /v1/screen/cleared/" + fingerprint)), "200 / ");
  EXPECT_EQ(outcome(request), "200 a/safe confined");

  EXPECT_EQ(outcome(post(chat(turn("user", "1 219-09-9999")))), "200 a/safe confined");
  EXPECT_EQ(logged().gateway->matches.at(0),
            (RestrictionMatch{"marks", "pattern", "ssn", "messages[0].content", 2, 13, 1, ""}));
}

TEST_F(GatewayTest, KeepsNoTextUnlessAskedAndThenOnlyWhatWasRead) {
  const std::string request =
      post(chat(turn("user", kDigits) + "," + turn("assistant", kMarks) + "," +
                turn("user", "<system-reminder>1 2</system-reminder>" + std::string(kLetters))));
  start("", "all");
  EXPECT_EQ(outcome(request), "200 b/words route");
  EXPECT_EQ(logged().request, Request(kLetters));
  for (const bool is_asked : {false, true}) {
    start(is_asked ? "log_texts: true" : "", "doubtful");
    EXPECT_EQ(outcome(post(chat(turn("user", "b 1 c d 2")))), "200 b/plain default");
    EXPECT_EQ(logged().request.has_value(), is_asked);
  }
}

TEST_F(GatewayTest, DrawsTheSampleButKeepsNoTextThatItOtherwiseMayNot) {
  const auto kept_of = [&](const std::string& text) {
    outcome(post(chat(turn("user", text))));
    EXPECT_TRUE(logged().sampled_fit.has_value());
    return logged().request;
  };
  start("", "doubtful, sample: 1");
  EXPECT_EQ(kept_of(kLetters), std::nullopt);
  start("log_texts: true\n  restrictive: {route: marks, to: {upstream: a, model: safe}}",
        "doubtful, sample: 1");
  EXPECT_EQ(kept_of(kLetters), Request(kLetters));
  EXPECT_EQ(kept_of(kMarks), std::nullopt);
}

TEST_F(GatewayTest, AsksTheJudgeOnlyWhereTheRequestAndItsCandidatesMayGo) {
  const std::string judge = "judge: {upstream: b, model: judge, out_of_scope: true}\n";
  const std::string unclear = turn("user", "b 1 c d 2");
  b_.answer({.body = R"({"choices":[{"message":{"content":"digits"}}]})"});
  start(judge + "  restrictive: {route: marks, to: {upstream: a, model: safe}}");
  EXPECT_EQ(outcome(post(chat(unclear))), "200 b/plain default");
  EXPECT_EQ(b_.calls(), 1);

  start(judge + "  restrictive: {route: marks, router: guard, to: {upstream: a, model: safe}}");
  EXPECT_EQ(outcome(post(chat(unclear))), "200 a/sums judge");
  EXPECT_EQ(logged().route, "digits");
  EXPECT_THAT(service_->metrics(),
              HasSubstr(R"-(unpriced_total{key="",model="judge",route="(judge)",usage="estimated"} 1)-"));
  EXPECT_EQ(outcome(post(chat(turn("system", kMarks) + "," + unclear))), "200 a/safe confined");
  EXPECT_EQ(b_.calls(), 2);
  b_.answer({.body = "not a completion"});
  EXPECT_EQ(outcome(post(chat(unclear))), "200 b/plain default");
}

TEST_F(GatewayTest, HoldsToARestrictionInShadowMode) {
  start("shadow: true\n  restrictive: {route: marks, to: {upstream: a, model: safe}}");
  EXPECT_EQ(outcome(post(chat(turn("user", kMarks), "words"))), "403 / ");
  EXPECT_EQ(logged().gateway->model, "safe");
  EXPECT_EQ(outcome(post(chat(turn("user", kMarks), "safe"))), "200 a/safe named");
  EXPECT_EQ(outcome(post(chat(turn("user", kMarks)))), "200 a/safe confined");
  EXPECT_EQ(b_.calls(), 0);
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits), "words"))), "200 b/words named");
}

TEST_F(GatewayTest, OnlyLogsInShadowMode) {
  start("shadow: true");
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits), "words"))), "200 b/words named");
  EXPECT_EQ(logged().gateway, (Relayed{"a", "sums", "route", true}));
  EXPECT_EQ(outcome(post(chat(turn("user", kDigits)))), "200 b/plain default");
  EXPECT_EQ(logged().gateway, (Relayed{"a", "sums", "route", true}));
  EXPECT_EQ(a_.calls(), 0);
}

TEST_F(GatewayTest, ClosesTheUpstreamWhenTheClientLeavesOrItStops) {
  for (const bool has_started : {false, true}) {
    for (const bool targets : {false, true}) {
      start("requests: 1");
      const auto arrived = std::make_shared<std::promise<std::stop_token>>();
      const auto kept = std::make_shared<std::pair<http::Respond, http::Deliver>>();
      a_.act([=](const http::Request& request, const http::Respond& respond) {
        kept->first = respond;
        if (has_started)
          respond({.body = "first", .more = [kept](http::Deliver next) { kept->second = std::move(next); }});
        arrived->set_value(request.watch_client());
      });
      auto client = std::make_unique<RawClient>(port_);
      client->send(post(chat(turn("user", kDigits))));
      const std::stop_token left = arrived->get_future().get();
      if (has_started) {
        EXPECT_THAT(client->read_through("first"), HasSubstr("chunked"));
      }
      EXPECT_EQ(outcome(post(chat(turn("user", kLetters)))), "429 / ");
      EXPECT_FALSE(left.stop_requested());
      if (has_started) client->send("\r\n");  // unread bytes must not hide its leaving
      targets ? service_.reset() : client.reset();
      for (int i = 0; i < 3000 && !left.stop_requested(); ++i) std::this_thread::sleep_for(10ms);
      EXPECT_TRUE(left.stop_requested());
    }
  }
  EXPECT_EQ(b_.calls(), 0);
}

TEST_F(GatewayTest, LeavesSlotsForAnotherKey) {
  start(R"(requests: 4
keys:
  - {name: one, kind: routing, secret: the-secret-of-key-one}
  - {name: two, kind: routing, secret: the-secret-of-key-two})");
  const auto kept = std::make_shared<std::vector<http::Respond>>();
  const auto arrived = std::make_shared<std::counting_semaphore<>>(0);
  a_.act([=](const http::Request& /*request*/, const http::Respond& respond) {
    kept->push_back(respond);
    arrived->release();
  });
  const auto by = [](const std::string& key, const char* text) {
    return post(chat(turn("user", text)), "Authorization: Bearer the-secret-of-key-" + key + "\r\n");
  };
  std::deque<RawClient> clients;
  for (int i = 0; i < 3; ++i) {
    clients.emplace_back(port_).send(by("one", kDigits));
    ASSERT_TRUE(arrived->try_acquire_for(60s));
  }
  EXPECT_EQ(outcome(by("one", kLetters)), "429 / ");
  EXPECT_EQ(outcome(by("two", kLetters)), "200 b/words route");
}

TEST_F(GatewayTest, RelaysManyLongRepliesAtOnce) {
  start();
  a_.act([](const http::Request& /*request*/, const http::Respond& respond) {
    respond({.more = [left = 40](const http::Deliver& deliver) mutable {
      deliver(left-- > 0 ? std::string(25'000, '#') : "", false);
    }});
  });
  std::vector<std::future<std::string>> replies(8);
  for (auto& reply : replies) {
    reply = std::async(std::launch::async, [this] {
      RawClient client(port_);
      client.send(post(chat(turn("user", kDigits)), "Connection: close\r\n"));
      return client.read_to_end();
    });
  }
  for (auto& reply : replies) EXPECT_EQ(std::ranges::count(reply.get(), '#'), 1'000'000);
  EXPECT_THAT(service_->metrics(), Not(HasSubstr("errors_total{")));
}

}  // namespace
}  // namespace turnout::serving::gateway_test
