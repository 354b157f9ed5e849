// What the gateway does for agents: moving up, sealed items, long prompts, rules and the filter of tools.
#include "base/json.h"
#include "serving/gateway/gateway_fixture.h"

namespace turnout::serving::gateway_test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kSession = "X-Claude-Code-Session-Id: s\r\n";
constexpr const char* kRestriction =
    "restrictive: {route: marks, router: guard, to: {upstream: b, model: safe}}\n  ";
constexpr const char* kCard = "1 2 4111 1111 1111 1111";

class AgentsTest : public GatewayTest {
 protected:
  // Each upstream signs its thinking with its name.
  void sign() {
    a_.answer(
        {.body = R"({"content":[{"type":"thinking","signature":"by-a"},{"type":"tool_use","id":"t"}]})"});
    b_.answer({.body = R"({"content":[{"type":"thinking","signature":"by-b"}]})"});
  }
  static std::string thought(const std::string& signature) {
    return fmt::format(R"(,{{"role":"assistant","content":[{{"type":"thinking","signature":"{}"}},)"
                       R"({{"type":"text","text":"so"}}]}},)",
                       signature);
  }
  static std::string result(const std::string& text) {
    return fmt::format(
        R"({{"role":"user","content":[{{"type":"tool_result","tool_use_id":"t","content":"{}"}}]}})", text);
  }
  static std::string user(const std::string& text) { return turn("user", text); }

  std::string ask(const std::string& turns, const std::string& headers = kSession,
                  const std::string& model = "auto") {
    return outcome(post(chat(turns, model), headers, "messages"));
  }
  std::string fault_of(const std::string& more) {
    return test::error_of([&] { start(more); });
  }
};

TEST_F(AgentsTest, MovesUpAtAUsersTurnAndNeverDown) {
  start("strength: [sums, words]");
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
  EXPECT_EQ(ask(user(kLetters) + "," + result("x")), "200 a/sums tool_loop");
  EXPECT_EQ(ask(user(kLetters) + "," + turn("assistant", "so") + "," + user("<skill>b c</skill>")),
            "200 a/sums pinned");
  EXPECT_EQ(outcome(post(chat(user(kLetters)), kSession, "messages/count_tokens")), "200 b/words moved_up");
  EXPECT_EQ(ask(user(kLetters), kSession + std::string("X-Claude-Code-Agent-Id: 1\r\n")),
            "200 b/words route");
  b_.answer({.status = 400});
  EXPECT_EQ(ask(user(kLetters)), "200 a/sums failover");
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums pinned");
  b_.act(nullptr);
  EXPECT_EQ(ask(user(kLetters)), "200 b/words moved_up");
  EXPECT_EQ(ask(user(kMarks)), "200 b/words pinned");
}

TEST_F(AgentsTest, FollowsTheRouterOnlyIfNothingSaysWhichIsStronger) {
  for (const auto& [more, later] : std::map<std::string, std::string>{
           {"", "200 b/words route"},
           {"strength: [[sums, words]]", "200 a/sums pinned"},
           {"strength: [words, sums]", "200 a/sums pinned"},
           {"prices: {sums: {input: 1, output: 1}, words: {input: 1, output: 2}}", "200 b/words moved_up"}}) {
    start(more);
    const std::string session = fmt::format("Session-Id: {}\r\n", more);
    EXPECT_EQ(ask(user(kDigits), session), "200 a/sums route");
    EXPECT_EQ(ask(user(kLetters), session), later) << more;
  }
}

TEST_F(AgentsTest, KeepsThinkingWithItsMakerThroughARestart) {
  const std::string later = user(kDigits) + thought("by-a") + user(kLetters);
  sign();
  start("strength: [sums, words]");
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
  start("strength: [sums, words]");
  EXPECT_EQ(ask(later), "200 a/sums pinned");
  EXPECT_EQ(ask(later, ""), "200 a/sums sealed");
  EXPECT_THAT(a_.last().body, HasSubstr("by-a"));
  a_.answer({.status = 500});
  EXPECT_EQ(ask(later), "500 a/sums pinned");
  EXPECT_EQ(b_.calls(), 0);

  EXPECT_EQ(ask(later, "", "words"), "200 b/words named");
  EXPECT_THAT(b_.last().body, Not(HasSubstr("by-a")));
  start("strength: [sums, words]\n  drop_thinking: true");
  EXPECT_EQ(ask(later), "200 b/words moved_up");
  EXPECT_EQ(ask(later + thought("by-b") + user(kLetters)), "200 b/words pinned");
  EXPECT_THAT(b_.last().body, AllOf(HasSubstr("by-b"), Not(HasSubstr("by-a"))));
}

TEST_F(AgentsTest, GivesAnUnseenItemToTheFirstUpstreamThatTakesIt) {
  start();
  EXPECT_EQ(ask(user(kDigits) + thought("old") + user(kDigits), ""), "200 a/sums route");
  EXPECT_THAT(a_.last().body, HasSubstr("old"));
  EXPECT_EQ(ask(user(kDigits) + thought("old") + user(kLetters), ""), "200 a/sums sealed");
  // What has no signature ties nothing, and is not taken along.
  EXPECT_EQ(ask(user(kDigits) + thought("") + user(kDigits)), "200 a/sums route");
  EXPECT_THAT(a_.last().body, HasSubstr("thinking"));
  EXPECT_EQ(ask(user(kDigits) + thought("") + user(kLetters)), "200 b/words route");
  EXPECT_THAT(b_.last().body, Not(HasSubstr("thinking")));
}

TEST_F(AgentsTest, SendsNoUnsignedThinkingToAnUpstreamThatSigns) {
  sign();
  start();
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
  EXPECT_EQ(ask(user(kDigits) + thought("") + user(kDigits) + thought("by-a") + user(kDigits)),
            "200 a/sums pinned");
  EXPECT_THAT(a_.last().body, AllOf(HasSubstr("by-a"), Not(HasSubstr(R"("signature":"")"))));
}

TEST_F(AgentsTest, ShowsAnUnseenItemToOneUpstreamAndThenCutsIt) {
  start();
  a_.act([](const http::Request& request, const http::Respond& respond) {
    respond(request.body.find("old") == std::string::npos ? http::Response{.body = "{}"}
                                                          : http::Response{400, "Invalid `signature`"});
  });
  for (const int calls : {2, 3}) {
    EXPECT_EQ(ask(user(kDigits) + thought("old") + user(kDigits), ""), "200 a/sums route");
    EXPECT_EQ(a_.calls(), calls);
  }
  a_.answer({.status = 503});
  EXPECT_EQ(ask(user(kDigits) + thought("older") + user(kDigits), ""), "200 b/plain failover");
  EXPECT_THAT(b_.last().body, Not(HasSubstr("older")));
  EXPECT_EQ(a_.calls(), 4);
}

TEST_F(AgentsTest, LeavesAStandInAtTheNextTurn) {
  routes_ =
      "{digits: {upstream: a, model: sums}, letters: [{upstream: b, model: words}, {upstream: a, model: "
      "sums}]}";
  start("strength: [sums, words]");
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
  EXPECT_EQ(ask(user(kLetters)), "200 b/words moved_up");
  a_.answer({.body = R"({"content":[{"type":"tool_use","id":"t"}]})"});
  b_.answer({.status = 529});
  EXPECT_EQ(ask(user(kLetters)), "200 a/sums failover");
  b_.act(nullptr);
  EXPECT_EQ(ask(user(kLetters) + "," + result("x")), "200 a/sums tool_loop");
  EXPECT_EQ(ask(user("yes")), "200 b/words pinned");
}

TEST_F(AgentsTest, OnlyLooksAtThinkingInShadowMode) {
  sign();
  start("shadow: true");
  EXPECT_EQ(ask(user(kDigits), kSession, "sums"), "200 a/sums named");
  const std::string later = user(kDigits) + thought("by-a") + user(kLetters);
  EXPECT_EQ(ask(later, kSession, "words"), "200 b/words named");
  EXPECT_EQ(b_.last().body, chat(later, "words"));
  EXPECT_EQ(logged().gateway->reason, "route");
}

TEST_F(AgentsTest, ARestrictionTakesALoopAwayWithoutItsThinking) {
  sign();
  start(kRestriction);
  EXPECT_EQ(outcome(post(chat(user(kCard)), kSession, "messages/count_tokens")), "200 b/safe confined");
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
  EXPECT_EQ(ask(user(kDigits) + thought("by-a") + result(kCard)), "200 b/safe confined");
  EXPECT_THAT(b_.last().body, AllOf(HasSubstr(kCard), Not(HasSubstr("by-a"))));
  EXPECT_EQ(ask(user(kDigits), kSession + std::string("X-Claude-Code-Agent-Id: 1\r\n")),
            "200 b/safe confined");
  // Without the session or the text, the item still says that it was made from something private.
  EXPECT_EQ(ask(user(kDigits) + thought("by-b") + user(kDigits), "", "sums"), "403 / ");
  for (const char* path :
       {"messages/count_tokens", "responses/input_tokens", "responses/compact", "embeddings", "completions"})
    EXPECT_EQ(outcome(post(fmt::format(R"({{"model":"sums","x":"{}"}})", kCard), "", path)), "403 / ")
        << path;
  EXPECT_EQ(a_.calls(), 1);
}

TEST_F(AgentsTest, ReadsAHarmlessTextOnceAndStillFindsAnEarlierMatch) {
  start(kRestriction);
  const std::string first = turn("system", kLetters) + "," + user(kDigits);
  const std::string later = first + "," + turn("assistant", "b c d") + "," + user(kDigits);
  EXPECT_EQ(ask(first, ""), "200 a/sums route");
  EXPECT_EQ(ask(later, ""), "200 a/sums route");
  EXPECT_THAT(service_->metrics(), AllOf(HasSubstr("screened_bytes_total{text=\"new\"} 35\n"),
                                         HasSubstr("screened_bytes_total{text=\"remembered\"} 45\n")));
  for (const char* secret : {kCard, kMarks, kCard, kMarks})
    EXPECT_EQ(ask(turn("system", secret) + "," + later, ""), "200 b/safe confined");
}

TEST_F(AgentsTest, ASideJobMovesNoConversation) {
  start("strength: [sums, words]\n  rules: {when: {model: claude-*}}");
  EXPECT_EQ(ask(user(kDigits), kSession, "claude-big"), "200 a/sums route");
  EXPECT_EQ(ask(user(kLetters), kSession, "claude-small"), "200 b/words route");
  EXPECT_EQ(ask(user(kDigits), kSession, "claude-big"), "200 a/sums pinned");
  EXPECT_EQ(outcome(post(chat(user(kLetters)).insert(1, R"("tools":[],)"), kSession, "messages")),
            "200 b/words route");
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
}

TEST_F(AgentsTest, ASubAgentsSealedTaskGoesToItsParentsUpstream) {
  start(kRestriction);
  const auto respond = [&](const char* thread, const std::string& item) {
    return outcome(post(R"({"model":"auto","input":[)" + item + "]}",
                        fmt::format("Session-Id: s\r\nThread-Id: {}\r\n", thread), "responses"));
  };
  EXPECT_EQ(respond("s", user(kDigits)), "200 a/sums route");
  EXPECT_EQ(respond("child", R"({"type":"agent_message","content":[{"encrypted_content":"x"}]})"),
            "200 a/sums sealed");
  EXPECT_EQ(respond("s", user(kCard)), "200 b/safe confined");
  EXPECT_EQ(respond("late", R"({"type":"agent_message","content":[{"encrypted_content":"y"}]})"), "403 / ");
}

TEST_F(AgentsTest, ACompactedHistoryGoesToItsMakerOrNowhere) {
  start(kRestriction);
  a_.answer({.body = R"({"output":[{"type":"compaction","encrypted_content":"by-a"}]})"});
  const auto go_on = [&](const char* seal, const std::string& text, const char* model = "auto") {
    const std::string body =
        fmt::format(R"({{"model":"{}","input":[{{"type":"compaction","encrypted_content":"{}"}},{}]}})",
                    model, seal, user(text));
    return outcome(post(body, "", "responses"));
  };
  EXPECT_EQ(go_on("by-a", kDigits), "400 / ");
  EXPECT_THAT(reply_.body, HasSubstr("item_not_found"));
  EXPECT_EQ(
      outcome(post(fmt::format(R"({{"model":"auto","input":"{}"}})", kDigits), "", "responses/compact")),
      "200 a/sums route");
  EXPECT_EQ(go_on("by-a", kLetters), "200 a/sums sealed");
  EXPECT_EQ(go_on("by-a", kLetters, "words"), "400 / ");
  EXPECT_EQ(go_on("by-a", kCard), "403 / ");
  EXPECT_EQ(b_.calls(), 0);
}

TEST_F(AgentsTest, KeepsAConversationThatItStartedAtOneUpstream) {
  start(kRestriction);
  const auto add = [&](const std::string& id, const std::string& text) {
    return outcome(post(R"({"items":[)" + user(text) + "]}", "", "conversations" + id));
  };
  const auto respond = [&](const char* id, const char* model) {
    return outcome(
        post(fmt::format(R"({{"model":"{}","conversation":"{}","input":"{}"}})", model, id, kDigits), "",
             "responses"));
  };
  EXPECT_EQ(add("", kDigits), "200 b/ default");
  EXPECT_THAT(b_.last().body, Not(HasSubstr("model")));
  EXPECT_EQ(respond("b1", "auto"), "200 b/plain default");
  EXPECT_EQ(add("/b1/items", kLetters), "200 b/ previous_response");
  EXPECT_EQ(respond("unseen", "auto"), "400 / ");
  // That upstream also serves models that may not see it, and might be a proxy that goes by the id.
  EXPECT_EQ(add("", kCard), "403 / ");
  EXPECT_EQ(add("/b1/items", kCard), "403 / ");
  EXPECT_EQ(respond("b1", "auto"), "403 / ");
  EXPECT_EQ(a_.calls() + b_.calls(), 3);

  start("restrictive: {route: marks, to: {upstream: a, model: sums}}");
  EXPECT_EQ(add("", kCard), "200 a/sums confined");
  EXPECT_EQ(respond("a1", "auto"), "200 a/sums route");
  EXPECT_EQ(header("Confined"), "marks");
}

TEST_F(AgentsTest, PassesALongPromptOnExceptInAToolLoop) {
  routes_ = "{digits: [{upstream: a, model: sums}, {upstream: b, model: roomy}]}";
  more_of_a_ += ", context_tokens: {sums: 100}";
  start();
  EXPECT_EQ(ask(turn("system", std::string(400, ' ')) + "," + user(kDigits), ""), "200 b/roomy too_long");
  EXPECT_EQ(a_.calls(), 0);
  EXPECT_EQ(ask(user(kDigits)), "200 a/sums route");
  a_.answer({.status = 400, .body = "prompt is too long: 9 tokens > 8 maximum"});
  EXPECT_EQ(ask(user(kDigits) + "," + result("x")), "400 a/sums tool_loop");
  EXPECT_THAT(reply_.body, HasSubstr("prompt is too long"));
  b_.answer({.status = 529});
  EXPECT_EQ(ask(user(kDigits)), "400 a/sums pinned");
  EXPECT_THAT(reply_.body, HasSubstr("prompt is too long"));
  const int calls = a_.calls();
  EXPECT_EQ(ask(turn("system", std::string(400, ' ')) + "," + user(kDigits), ""), "529 b/plain failover");
  EXPECT_EQ(a_.calls(), calls);
  b_.act(nullptr);
  EXPECT_EQ(ask(user(kDigits)), "200 b/roomy too_long");
  EXPECT_EQ(ask(user(kDigits)), "200 b/roomy pinned");
}

TEST_F(AgentsTest, PassesOnALongPromptThatAStreamRefuses) {
  start();
  a_.act([](const http::Request& /*request*/, const http::Respond& respond) {
    respond({.body = "data: {\"type\":\"response.created\"}\n\n",
             .content_type = "text/event-stream",
             .more = [left = 1](const http::Deliver& deliver) mutable {
               std::this_thread::sleep_for(std::chrono::milliseconds(50));
               deliver(
                   left-- > 0 ? R"(data: {"type":"response.failed","code":"context_length_exceeded"})" : "",
                   false);
             }});
  });
  b_.answer({.body = "{}"});
  const std::string body =
      fmt::format(R"({{"instructions":"{}","input":"{}"}})", std::string(300'000, ' '), kDigits);
  EXPECT_EQ(outcome(post(body, "", "responses")), "200 b/plain too_long");
  EXPECT_THAT(b_.last().body, testing::StartsWith(R"({"model":"plain","instructions")"));
}

TEST_F(AgentsTest, RulesPickAndNarrow) {
  routes_ =
      "{digits: {upstream: a, model: sums}, letters: {upstream: b, model: words}, own: {upstream: a, model: "
      "own}}";
  start(std::string(kRestriction) + R"(rules:
    - {name: team, when: {header: {X-Team: [x, da*]}}, route: own}
    - {when: {min_tokens: 100, tools: false}, route: letters}
    - {when: {pattern: '^b c'}, among: digits}
    - {when: {model: 'old-*'}})");
  EXPECT_EQ(ask(user(kDigits), "X-Team: data\r\n"), "200 a/own rule");
  EXPECT_EQ(header("Rule") + " " + header("Route") + " " + logged().route.value(), "team own digits");
  EXPECT_EQ(ask(user(kLetters), "X-Team: data\r\n", "words"), "200 b/words named");
  EXPECT_EQ(ask(turn("system", std::string(400, ' ')) + "," + user(kDigits), ""), "200 b/words rule");
  EXPECT_EQ(ask(user(kLetters), ""), "200 a/sums route");
  EXPECT_EQ(header("Rule"), "3");
  a_.answer({.status = 500});
  EXPECT_EQ(ask(user(kLetters), ""), "500 a/sums route");
  a_.act(nullptr);
  EXPECT_EQ(ask(user(kDigits), "", "old-1"), "200 a/sums route");
  EXPECT_EQ(ask(user(kCard), "X-Team: data\r\n"), "200 b/safe confined");
}

TEST_F(AgentsTest, ARuleThatNarrowsHoldsWhereverItStands) {
  routes_ =
      "{letters: {upstream: a, model: low}, digits: {upstream: a, model: mid}, marks: {upstream: a, model: "
      "big}}";
  sign();
  start(R"(strength: [low, mid, big]
  rules:
    - {name: agents, when: {model: claude-*}}
    - {name: urgent, when: {header: {X-Urgent: '*'}}, route: marks}
    - {name: ci, when: {header: {X-Ci: '*'}, model: '*'}, among: [digits, letters]})");
  const std::string ci = "X-Ci: 1\r\n";
  EXPECT_EQ(ask(user(kDigits), "X-Urgent: 1\r\n", "claude-1"), "200 a/big rule");
  // The router's runner-up to marks is letters.
  EXPECT_EQ(ask(user(kDigits) + thought("by-a") + user(kMarks), ci + "X-Urgent: 1\r\n", "claude-1"),
            "200 a/mid route");
  EXPECT_EQ(header("Rule"), "agents, ci");
  EXPECT_EQ(ask(user(kMarks), ci, "low"), "200 a/low named");
  EXPECT_EQ(ask(user(kLetters), ci, "big"), "403 / ");
}

TEST_F(AgentsTest, ARulesPatternMatchesAnAccentInEitherForm) {
  for (const char* pattern : {"caf\u00e9", "cafe\u0301"}) {
    start(fmt::format("rules: {{when: {{pattern: {}, tools: False}}, route: letters}}", pattern));
    for (const char* text : {"caf\u00e9", "cafe\u0301"}) EXPECT_EQ(ask(user(text), ""), "200 b/words rule");
  }
}

TEST_F(AgentsTest, ARuleTakesOneTurnDownAndNotTheConversation) {
  start("strength: [sums, words]\n  rules: {when: {header: {X-Cheap: '*'}}, route: digits}");
  EXPECT_EQ(ask(user(kLetters)), "200 b/words route");
  EXPECT_EQ(ask(user(kLetters), kSession + std::string("X-Cheap: 1\r\n")), "200 a/sums rule");
  EXPECT_EQ(ask(user("yes")), "200 b/words pinned");
}

TEST_F(AgentsTest, ARuleCannotHideThatARouteIsRestrictive) {
  start(
      "restrictive: {route: marks, to: {upstream: a, model: safe}}\n"
      "  rules: [{when: {pattern: '^1'}, route: marks}, {route: letters}]");
  EXPECT_EQ(ask(user(kMarks), ""), "200 a/safe confined");
  a_.answer({.status = 500});
  EXPECT_EQ(ask(user(kDigits), ""), "500 a/safe rule");
  EXPECT_EQ(b_.calls(), 0);
}

TEST_F(AgentsTest, SetsARoutesParametersOnlyAtItsOwnPlaces) {
  start("parameters: {digits: {reasoning_effort: high, top_p: null, messages: {output_config: {x: 1}}}}");
  const std::string fields =
      R"({"model":"auto","top_p":1,"reasoning":{"summary":"auto"},"input":"1 2 3 4 1 2 3 4",)"
      R"("messages":[)" +
      user(kDigits) + "]}";
  const auto sent = [&](const char* path, const char* field) {
    outcome(post(fields, "", path));
    return Json::parse(a_.last().body).value(field, Json()).dump();
  };
  EXPECT_EQ(sent("chat/completions", "reasoning_effort"), R"("high")");
  EXPECT_EQ(sent("responses", "reasoning"), R"({"effort":"high","summary":"auto"})");
  EXPECT_EQ(sent("messages", "output_config"), R"({"effort":"high","x":1})");
  EXPECT_EQ(sent("messages", "top_p"), "null");
  EXPECT_EQ(sent("messages/count_tokens", "output_config"), "null");
  a_.answer({.status = 500});
  EXPECT_EQ(outcome(post(fields)), "200 b/plain failover");
  EXPECT_THAT(b_.last().body, Not(HasSubstr("high")));
}

TEST_F(AgentsTest, TheSetOfToolsOnlyGrows) {
  start("tool_filter: {keep: 1, always: 'own*'}");
  const auto sent = [&](const std::string& turns, const std::string& headers, const std::string& more = "") {
    const std::string tools = fmt::format(
        R"("tools":[{{"name":"digits"}},{{"name":"own1"}},{{"name":"letters"}},{{"name":"marks"}}],{})",
        more);
    EXPECT_EQ(outcome(post(chat(turns, "sums").insert(1, tools), headers, "messages")), "200 a/sums named");
    std::string names;
    for (const Json& tool : Json::parse(a_.last().body).value("tools", Json()))
      names += tool.value("name", "") + " ";
    return names;
  };
  for (const char* session : {kSession, ""}) {
    EXPECT_EQ(sent(user(kDigits), session), "digits own1 ");
    EXPECT_EQ(header("Tools-Dropped"), "2");
    const std::string later = user(kDigits) + "," + turn("assistant", "so.") + "," + user(kLetters);
    EXPECT_EQ(sent(later, session), "digits own1 letters ");
    start("tool_filter: {keep: 1, always: 'own*'}");
    EXPECT_EQ(sent(user(kDigits), session), "digits own1 letters ");
  }
  const std::string call =
      R"(,{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"marks"}]},)";
  EXPECT_EQ(sent(user(kLetters) + call + result("x"), "Session-Id: 2\r\n"), "own1 letters marks ");
  EXPECT_EQ(sent(user(kLetters), "Session-Id: 3\r\n", R"("tool_choice":{"name":"digits"},)"),
            "digits own1 letters ");
  EXPECT_EQ(sent(user(""), "Session-Id: 4\r\n"), "digits own1 letters marks ");
  EXPECT_EQ(sent(user(kDigits), "Session-Id: 4\r\n"), "digits own1 letters marks ");
}

TEST_F(AgentsTest, ADryRunSendsAndPinsNothing) {
  start(kRestriction);
  const std::string dry = kSession + std::string("X-Turnout-Dry-Run: true\r\n");
  ask(user(kDigits), dry);
  EXPECT_EQ(Json::parse(reply_.body)["targets"][1]["model"], "plain");
  EXPECT_EQ(ask(user(kCard), dry, "sums"), "200 / ");
  EXPECT_EQ(Json::parse(reply_.body)["refusal"]["code"], "confined");
  EXPECT_EQ(ask(user(kDigits), "X-Turnout-Dry-Run: 1\r\n"), "400 / ");
  EXPECT_EQ(a_.calls() + b_.calls(), 0);
  EXPECT_EQ(ask(user(kLetters)), "200 b/words route");
}

TEST_F(AgentsTest, SendsARequestOnlyToAnUpstreamThatSpeaksItsProtocol) {
  more_of_a_ = "";
  start();
  EXPECT_EQ(ask(user(kDigits)), "200 b/plain default");
  EXPECT_EQ(ask(user(kDigits), "", "sums"), "400 / ");
  EXPECT_THAT(reply_.body, AllOf(HasSubstr(R"({"type":"error")"), HasSubstr("speaks 'messages'")));
  EXPECT_EQ(outcome(post(R"({"model":"auto","input":"a"})", "", "embeddings")), "400 / ");
}

TEST_F(AgentsTest, SettingsNameWhatIsWrong) {
  EXPECT_THAT(fault_of("rules: {route: digit}"), HasSubstr("rule '1': 'digit' is not a route"));
  EXPECT_THAT(fault_of("rules: {among: [digits, x]}"), HasSubstr("'x' is not a route"));
  EXPECT_THAT(fault_of("rules: {when: {key: a}}"), HasSubstr("needs a 'route' or an 'among'"));
  EXPECT_THAT(fault_of("rules: {when: {pattern: '('}, route: digits}"), HasSubstr("regular expression"));
  EXPECT_THAT(fault_of("rules: {when: {key: ci}, route: digits}"), HasSubstr("none of the server's keys"));
  EXPECT_THAT(fault_of("tool_filter: {always: '^[A-Z].*'}"), HasSubstr("must be a glob"));
  EXPECT_THAT(fault_of("parameters: {digits: {reasoning_effort: hihg}}"), HasSubstr("not 'hihg'"));
  EXPECT_THAT(fault_of("parameters: {digit: {top_p: 1}}"), HasSubstr("'digit' is not a route"));
  for (const char* field : {"model", "fallbacks", "chat: {messages"})
    EXPECT_THAT(
        fault_of(fmt::format("parameters: {{digits: {{{}: x}}}}{}", field, field[0] == 'c' ? "}" : "")),
        HasSubstr("cannot be set by a route"));
  EXPECT_THAT(fault_of("strength: [sums, [words, sums]]"), HasSubstr("names 'sums' again"));
  EXPECT_THAT(fault_of("tool_filter: {router: other}"), HasSubstr("'other', which is not served"));
  more_of_a_ = more_of_b_ = "models: [sums, words, plain]";
  EXPECT_THAT(fault_of("strength: [sum]"), HasSubstr("no upstream serves 'sum'"));
  more_of_b_ = "protocols: messages";
  EXPECT_THAT(fault_of("judge: {upstream: b, model: j}"), HasSubstr("speaks 'chat'"));
}

}  // namespace
}  // namespace turnout::serving::gateway_test
