#include <cmath>
#include <set>
#include <thread>

#include "base/date.h"
#include "serving/api/api_fixture.h"
#include "serving/api/call.h"
#include "serving/api/refusal.h"

namespace turnout::serving {
namespace {

using namespace test;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kDigits = "1 2 3 4 4 3 2 1";
constexpr const char* kLetters = "b c d f f d c b";

// One member of each item, as a line of JSON.
std::string column(const Json& items, const std::string& name) {
  Json values = Json::array();
  for (const Json& item : items) values.push_back(item.at(name));
  return values.dump();
}

std::string text_of(const Json& value) {
  return value.get<std::string>();
}

TEST_F(Api, GivesTheRoutersDecisionWithAnIdAndLogsIt) {
  headers["x-request-id"] = "a\tb" + std::string(200, 'x');
  Reply reply =
      send("POST /v1/route", R"({"text": "1 2 3 4 4 3 2 1", "top_k": 2, "explain": true, "deny": null})");
  const std::string request_id = "a?b" + std::string(125, 'x');
  EXPECT_EQ(reply.header("X-Request-Id"), request_id);
  const Json logged = call("GET /v1/decisions/" + text_of(reply.json["id"]));
  EXPECT_EQ(logged["request_id"], request_id);
  EXPECT_EQ(logged["text"], kDigits);
  EXPECT_EQ(logged["route"], "digits");
  EXPECT_EQ(logged["candidates"], reply.json["candidates"]);
  EXPECT_EQ(reply.json["version"], services->routers()[0]->snapshot()->version);
  reply.json.erase("id");
  reply.json.erase("version");
  EXPECT_EQ(reply.json, Json::parse(to_json(router().route(kDigits, {.top_k = 2, .explain = true}))));
}

TEST_F(Api, RoutesBatchesAndConversations) {
  const Json batch = call("POST /v1/route", Json{{"texts", {kLetters, "", kDigits}}}.dump())["decisions"];
  EXPECT_EQ(column(batch, "route"), R"(["letters",null,"digits"])");
  EXPECT_NE(batch[0]["id"], batch[2]["id"]);
  const Json decision = call("POST /v1/route?router=other", R"({"messages": [
      {"role": "assistant", "content": null, "tool_calls": []},
      {"role": "user", "content": [{"type": "text", "text": "1 2 3 4"}, {"type": "image_url", "image_url": {}},
                                   {"type": "text", "text": "4 3 2 1"}]}]})");
  EXPECT_EQ(decision["route"], "digits");
  const Json logged = call("GET /v1/decisions/" + text_of(decision["id"]));
  EXPECT_EQ(logged["router"], "other");
  EXPECT_EQ(column(logged["messages"], "content"), R"(["","1 2 3 4\n4 3 2 1"])");
  EXPECT_EQ(call("POST /v1/route", R"({"text": "yes", "current_route": "marks"})")["route"], "marks");
}

TEST_F(Api, NamesTheFieldAtFault) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"POST /v1/route", "{", "400 invalid_json"},
      {"POST /v1/route", "[]", "400 invalid_json"},
      {"POST /v1/route", R"({"text":)" + std::string(99, '[') + std::string(99, ']') + "}",
       "400 invalid_json"},
      {"POST /v1/route", "", "400 text"},
      {"POST /v1/route", R"({"text": "a", "topk": 1})", "400 topk"},
      {"POST /v1/route", R"({"text": "a", "texts": ["b"]})", "400 texts"},
      {"POST /v1/route", R"({"texts": []})", "400 texts"},
      {"POST /v1/route", R"({"texts": ["a", 2]})", "400 texts[1]"},
      {"POST /v1/route", Json{{"texts", std::vector<std::string>(301)}}.dump(), "400 texts"},
      {"POST /v1/route", R"({"text": "a", "top_k": 1.5})", "400 top_k"},
      {"POST /v1/route", R"({"text": "a", "multi": 1})", "400 multi"},
      {"POST /v1/route", R"({"text": "a", "allow": []})", "400 allow"},
      {"POST /v1/route", R"({"text": "a", "allow": ["x"]})", "404 allow"},
      {"POST /v1/route", R"({"text": "a", "allow": ["marks"], "deny": ["marks"]})", "400 deny"},
      {"POST /v1/route", R"({"text": "a", "router": "x"})", "404 router"},
      {"POST /v1/route", R"({"messages": [{"role": "usr", "content": "a"}]})", "400 messages[0].role"},
      {"POST /v1/route", R"({"messages": [{"role": "user", "text": "a"}]})", "400 messages[0].content"},
      {"POST /v1/feedback", R"({"text": "a"})", "400 route"},
      {"POST /v1/feedback", R"({"text": " ", "route": null})", "400 text"},
      {"POST /v1/feedback", R"({"text": "a", "route": "x"})", "404 route"},
      {"POST /v1/feedback", R"({"route": null})", "400 id"},
      {"POST /v1/feedback", R"({"route": null, "text": ")" + std::string(70000, 'a') + "\"}", "413 text"},
      {"PUT /v1/routes/oos", "", "400 route"},
      {"PUT /v1/routes/a\tb", "", "400 route"},
      {"PUT /v1/routes/new", R"({"min_confidence": 2})", "400 min_confidence"},
      {"DELETE /v1/examples/9999", "", "404 id"},
      {"POST /v1/changes/7/undo", "", "404 number"},
      {"POST /v1/rollback", R"({"version": "x"})", "404 version"},
      {"GET /v1/decisions?limit=0", "", "400 limit"},
      {"GET /v1/decisions?verdit=routed", "", "400 verdit"},
      {"GET /v1/stats?since=yesterday", "", "400 since"},
      {"POST /classify", R"({"input": [101, 2023]})", "400 input[0]"},
      {"POST /classify", R"({"input": "a", "model": "x"})", "404 model"}};
  for (const auto& [line, body, fault] : cases)
    EXPECT_EQ(send(line, body).fault(), fault) << line << " " << body;
  EXPECT_EQ(call("GET /v1/changes")["changes"].size(), 0);
}

TEST_F(Api, NeverRoutesToARouteThatIsOff) {
  call("POST /v1/routes/digits/disable");
  EXPECT_EQ(column(call("GET /v1/routes")["routes"], "enabled"), "[false,true,true]");
  for (const char* more : {"", R"(, "allow": ["digits", "marks"])", R"(, "allow": ["digits"])",
                           R"(, "deny": ["letters", "marks"])"}) {
    const Json decision = call("POST /v1/route", R"({"text": "1 2 3 4 4 3 2 1")" + std::string(more) + "}");
    EXPECT_EQ(decision["route"], nullptr) << more;
    EXPECT_EQ(decision["excluded"], "digits") << more;
    EXPECT_THAT(decision["candidates"].dump(), Not(HasSubstr("digits")));
  }
  EXPECT_EQ(
      call("POST /v1/route", R"({"text": "yes", "current_route": "digits", "allow": ["digits"]})")["route"],
      nullptr);
  EXPECT_EQ(call("POST /predict", Json{{"inputs", kDigits}}.dump())[0]["label"], "out_of_scope");
  call("POST /v1/routes/digits/enable");
  EXPECT_EQ(decide(kDigits)["route"], "digits");
  EXPECT_EQ(call("GET /v1/changes?limit=1")["next"], 1);
  EXPECT_EQ(send("GET /metrics").body, "main switch_off\nmain switch_on\n");
}

TEST_F(Api, LearnsFromFeedbackAndUndoesIt) {
  const Json before = decide(kDigits);
  const Json entry = correct(before, "marks");
  EXPECT_EQ(entry["text"], kDigits);
  EXPECT_EQ(entry["status"], "applied");
  EXPECT_EQ(decide(kDigits)["route"], "marks");
  EXPECT_EQ(decide(kDigits)["version"], entry["version"]);
  EXPECT_EQ(call("GET /v1/decisions/" + text_of(before["id"]))["reviewed"], true);
  call("POST /v1/changes/" + entry["number"].dump() + "/undo");
  EXPECT_EQ(decide(kDigits)["route"], "digits");

  const Json again = correct(before, "out_of_scope");
  EXPECT_EQ(again["route"], nullptr);
  EXPECT_EQ(send("POST /v1/undo", R"({"key": "", "until": "2001-01-01"})").status, 409);
  call("POST /v1/undo", Json{{"key", ""}, {"since", again["time"]}}.dump());
  EXPECT_EQ(decide(kDigits)["route"], "digits");

  correct(before, "letters");
  call("POST /v1/rollback", Json{{"version", before["version"]}}.dump());
  EXPECT_EQ(decide(kDigits)["route"], "digits");
  EXPECT_EQ(column(call("GET /v1/routers")["routers"], "frozen"), "[true,false]");
  EXPECT_EQ(send("DELETE /v1/routes/marks").fault(), "409 conflict");
  EXPECT_EQ(call("POST /v1/feedback", R"({"text": "a", "route": null})")["status"], "waiting");
  call("POST /v1/thaw");
  EXPECT_EQ(correct(before, "marks")["status"], "applied");
}

TEST_F(Api, FeedbackByIdAsksForATextThatWasNotKept) {
  start({.texts = KeptTexts::kNone});
  Json body = {{"id", call("POST /v1/route?router=other", Json{{"text", kDigits}}.dump())["id"]},
               {"route", "marks"}};
  EXPECT_EQ(send("POST /v1/feedback", body.dump()).json["error"]["code"], "text_required");
  body["text"] = kDigits;
  EXPECT_THAT(send("POST /v1/feedback?router=main", body.dump()).body, HasSubstr("another router's"));
  EXPECT_EQ(call("POST /v1/feedback", body.dump())["decision"], body["id"]);
  EXPECT_EQ(services->counted, "other example\n");
  body["id"] = "x";
  EXPECT_EQ(send("POST /v1/feedback", body.dump()).fault(), "404 id");
  EXPECT_THAT(send("POST /v1/feedback", body.dump()).body, HasSubstr("older than 7 days"));
}

TEST_F(Api, ARoutingKeyReadsNoStoredText) {
  const Json decision = decide(kDigits);
  author = {"app", false};
  EXPECT_EQ(send("POST /v1/route", R"({"text": "a", "explain": true})").fault(), "403 explain");
  EXPECT_THAT(correct(decision, "marks").dump(), Not(HasSubstr(kDigits)));
  EXPECT_EQ(decide(kDigits)["route"], "marks");
  author = {"ops", true};
  EXPECT_EQ(call("GET /v1/changes")["changes"][0]["text"], kDigits);
}

TEST_F(Api, FeedbackWaitsUnlessItComesWithAnAdminKey) {
  start({}, true);
  const std::string body = Json{{"text", kDigits}, {"route", "marks"}}.dump();
  EXPECT_EQ(call("POST /v1/feedback", body)["status"], "waiting");
  EXPECT_EQ(call("POST /v1/examples", R"({"text": "b b", "route": "letters"})")["status"], "applied");
  author = {"app", false};
  EXPECT_EQ(call("POST /v1/feedback", body)["status"], "waiting");
  author = {"ops", true};
  EXPECT_EQ(call("POST /v1/feedback", R"({"text": "c c", "route": "letters"})")["status"], "applied");
  EXPECT_EQ(column(call("GET /v1/changes?status=waiting")["changes"], "key"), R"(["","app"])");
  EXPECT_EQ(decide(kDigits)["route"], "digits");
  call("POST /v1/changes/1/approve");
  EXPECT_EQ(decide(kDigits)["route"], "marks");
}

TEST_F(Api, AddsListsAndRemovesRoutesAndExamples) {
  EXPECT_EQ(column(call("GET /v1/routes")["routes"], "examples"), "[20,20,20]");
  call("PUT /v1/routes/ends",
       R"({"examples": ["x y z", "z y X", "y y"], "target": "t", "metadata": {"a": 1}})");
  EXPECT_EQ(call("GET /v1/routes")["routes"][1],
            Json::parse(R"({"name": "ends", "enabled": true, "examples": 3,
      "parent": null, "target": "t", "metadata": {"a": 1}, "min_confidence": null})"));
  EXPECT_EQ(column(call("GET /v1/examples?q=x")["examples"], "text"), R"(["x y z","z y X"])");
  const Json first = call("GET /v1/examples?route=ends&limit=2");
  const Json last = call("GET /v1/examples?route=ends&limit=1&after=" + first["next"].dump());
  EXPECT_EQ(column(last["examples"], "text"), R"(["y y"])");
  EXPECT_EQ(last["next"], nullptr);
  EXPECT_THAT(send("DELETE /v1/examples/" + first["examples"][0]["id"].dump() + "?text=z", "").fault(),
              testing::StartsWith("409"));
  EXPECT_EQ(call("DELETE /v1/examples/" + first["examples"][0]["id"].dump())["text"], "x y z");
  EXPECT_EQ(column(call("GET /v1/routes")["routes"], "examples"), "[20,2,20,20]");
  call("DELETE /v1/routes/marks");
  EXPECT_EQ(column(call("GET /v1/routes")["routes"], "name"), R"(["digits","ends","letters"])");
}

TEST_F(Api, AnswersAsTeiAndVllmDo) {
  const Json one = call("POST /predict", Json{{"inputs", kLetters}}.dump());
  ASSERT_EQ(one.size(), 4);
  EXPECT_EQ(one[0]["label"], "letters");
  EXPECT_EQ(call("POST /predict", R"({"inputs": ["b c d f", "f d c b"]})"), one);
  EXPECT_EQ(call("POST /predict", R"({"inputs": [["1 2"], ["b c d f f d c b"]]})")[1], one);
  const Json raw = call("POST /predict", Json{{"inputs", {kLetters}}, {"raw_scores", true}}.dump());
  EXPECT_NEAR(std::exp(raw[1]["score"].get<double>()), one[1]["score"].get<double>(), 1e-6);
  const auto refusal = [&](const std::string& body) {
    const Reply reply = send("POST /predict", body);
    return std::to_string(reply.status) + " " + text_of(reply.json.at("error_type"));
  };
  EXPECT_EQ(refusal(R"({"inputs": []})"), "400 Empty");
  EXPECT_EQ(refusal(R"({"inputs": ["a", "b", "c"]})"), "422 Validation");
  EXPECT_EQ(refusal(Json{{"inputs", std::string(5000, '!')}, {"truncate", false}}.dump()), "422 Validation");

  const Json reply =
      call("POST /classify", Json{{"model", "other"}, {"input", {kLetters, ""}}, {"user", "u"}}.dump());
  EXPECT_EQ(reply["model"], "other");
  EXPECT_EQ(column(reply["data"], "label"), R"(["letters","out_of_scope"])");
  EXPECT_EQ(reply["data"][0]["probs"][1], one[0]["score"]);
  EXPECT_EQ(reply["data"][1]["probs"], Json::array({0, 0, 0, 1}));
  double total = 0;
  for (const Json& probability : reply["data"][0]["probs"]) total += probability.get<double>();
  EXPECT_NEAR(total, 1, 1e-5);
  EXPECT_EQ(reply["usage"]["prompt_tokens"], router().route(kLetters).tokens + router().route("").tokens);
  EXPECT_EQ(call("GET /v1/decisions/" + text_of(reply["id"]).substr(9))["text"], kLetters);
}

TEST_F(Api, RespondsOnceWhateverGoesWrong) {
  start();
  services->failure = std::make_exception_ptr(StoreError("the disk is full"));
  EXPECT_EQ(send("GET /v1/stats").fault(), "503 store_unavailable");
  services->failure = std::make_exception_ptr(Error("the LLM timed out"));
  EXPECT_EQ(send("POST /v1/route", R"({"text": "a"})").fault(), "502 routing_failed");
  EXPECT_EQ(send("POST /predict", R"({"inputs": "a"})").status, 424);
  services->failure = std::make_exception_ptr(std::bad_alloc());
  EXPECT_EQ(send("POST /v1/route", R"({"text": "a"})").fault(), "500 internal_error");
  services->is_full = true;
  for (const Reply& reply : {send("POST /v1/route", R"({"text": "a"})"), send("POST /v1/freeze"),
                             send("POST /predict", R"({"inputs": "a"})")}) {
    EXPECT_EQ(reply.status, 429);
    EXPECT_EQ(reply.header("Retry-After"), "1");
  }
  EXPECT_EQ(send("GET /readyz").status, 503);
  EXPECT_EQ(send("GET /healthz").status, 200);
}

TEST_F(Api, ListsAndExportsTheLog) {
  for (int i = 0; i < 2; ++i)
    call("POST /v1/route", Json{{"texts", std::vector<std::string>(300, kLetters)}}.dump());
  headers["x-request-id"] = "r1";
  correct(decide(kDigits), "marks");
  const Json blank = decide(" ");
  const Json newest = call("GET /v1/decisions?request_id=r1&limit=1");
  EXPECT_EQ(newest["decisions"][0]["id"], blank["id"]);
  EXPECT_EQ(
      column(call("GET /v1/decisions?request_id=r1&after=" + newest["next"].dump())["decisions"], "route"),
      R"(["digits"])");
  EXPECT_EQ(column(call("GET /v1/decisions?verdict=out_of_scope&review=true")["decisions"], "text"),
            R"([" "])");
  call("POST /v1/decisions/" + text_of(blank["id"]) + "/dismiss");
  EXPECT_EQ(call("GET /v1/decisions?verdict=out_of_scope&review=true")["decisions"].size(), 0);

  const auto exported = [&](const std::string& query) {
    Reply reply = send("GET /v1/export/decisions" + query);
    for (bool has_ended = !reply.more; !has_ended;) {
      reply.more([&](const std::string& part, bool failed) {
        EXPECT_FALSE(failed);
        reply.body += part;
        has_ended = part.empty();
      });
    }
    return reply.body;
  };
  EXPECT_EQ(std::ranges::count(exported(""), '\n'), 602);
  EXPECT_EQ(exported("?until=2001-01-01"), "");
  const TempDir folder;
  const std::vector<Example> labelled =
      read_examples({folder.write("log.jsonl", exported("?rows=labelled"))});
  ASSERT_EQ(labelled.size(), 1);
  EXPECT_EQ(labelled[0].request, Request(kDigits));
  EXPECT_EQ(labelled[0].route, "marks");
}

TEST_F(Api, SaysWhatIsWrongWithRoutes) {
  call("POST /v1/route", Json{{"texts", std::vector<std::string>(90, kLetters)}}.dump());
  const Json wrong =
      call("POST /v1/route", Json{{"texts", {kDigits, "1 1 2 2 3 3 4 4", "4 1 3 2 4 1 3"}}}.dump());
  for (const Json& decision : wrong["decisions"]) correct(decision, "letters");
  correct(decide(kLetters), "letters");
  call("PUT /v1/routes/ends", R"({"examples": ["x y z"]})");
  call("POST /v1/routes/ends/disable");
  const std::vector<LoggedDecision> doubts = [] {
    std::vector<LoggedDecision> rows(30, {.id = "",
                                          .time = record_time(),
                                          .router = "main",
                                          .verdict = Verdict::kAmbiguous,
                                          .candidates = {{"letters", 0.5}}});
    for (LoggedDecision& row : rows) row.id = unique_id();
    return rows;
  }();
  services->store().log(doubts);

  const Json stats = call("GET /v1/stats");
  EXPECT_EQ(stats["total"].dump(), R"({"ambiguous":30,"declined":0,"out_of_scope":0,"routed":94})");
  EXPECT_EQ(stats["problems"].size(), 0);
  const Json& routes = stats["routes"];
  EXPECT_EQ(column(routes, "corrected_from"), "[3,0,0,0]");
  EXPECT_EQ(column(routes, "corrected_to"), "[0,0,3,0]");
  const auto problems = [&](int route) { return routes[route]["problems"].get<std::vector<std::string>>(); };
  EXPECT_THAT(problems(0), ElementsAre(HasSubstr("3 requests away from it, most often to 'letters'")));
  EXPECT_THAT(problems(1), ElementsAre(HasSubstr("switched off"), HasSubstr("only 1 example;")));
  EXPECT_THAT(problems(2), ElementsAre(HasSubstr("121 requests, and 30 of them were ambiguous")));
  EXPECT_THAT(problems(3), ElementsAre(HasSubstr("no traffic")));
}

TEST_F(Api, SaysWhenMuchIsRejectedButNotWhenItIsDeclined) {
  start();
  const auto log = [&](std::size_t count, Verdict verdict, const std::optional<std::string>& declined) {
    std::vector<LoggedDecision> rows(count, {.id = "",
                                             .time = record_time(),
                                             .router = "main",
                                             .verdict = verdict,
                                             .candidates = {{"letters", 0.9F}},
                                             .declined = declined});
    for (LoggedDecision& row : rows) row.id = unique_id();
    services->store().log(rows);
    return call("GET /v1/stats");
  };
  EXPECT_EQ(log(4, Verdict::kAmbiguous, {})["problems"].size(), 0);  // too few to tell
  log(4, Verdict::kRouted, {});
  const Json calm = log(10, Verdict::kOutOfScope, "letters");
  EXPECT_EQ(column(calm["routes"], "declined"), "[0,10,0]");
  EXPECT_EQ(call("GET /v1/decisions?limit=1")["decisions"][0]["declined"], "letters");
  EXPECT_EQ(log(2, Verdict::kRouted, {})["problems"].size(), 0);
  EXPECT_THAT(log(5, Verdict::kOutOfScope, {})["problems"].dump(),
              HasSubstr("36% of the requests were rejected"));
}

TEST_F(Api, CountsWhatBecameOfTheDecisionsThatGotFeedback) {
  const Json decisions =
      call("POST /v1/route",
           Json{{"texts", {kDigits, kLetters, "1 1 2 2 3 3 4 4", "b b c c d d", ""}}}.dump())["decisions"];
  EXPECT_NEAR(call("GET /v1/decisions/" + text_of(decisions[0]["id"]))["certainty"].get<double>(),
              decisions[0]["certainty"].get<double>(), 1e-6);
  correct(decisions[0], "marks");
  correct(decisions[0], "digits");
  correct(decisions[1], "marks");
  correct(decisions[2], nullptr);
  call("POST /v1/changes/" + correct(decisions[3], "marks")["number"].dump() + "/undo");
  call("POST /v1/feedback", Json{{"id", decisions[4]["id"]}, {"text", "x"}, {"route", nullptr}}.dump());
  call("POST /v1/feedback", R"({"text": "of no decision", "route": null})");
  EXPECT_EQ(call("GET /v1/stats")["feedback"].dump(),
            R"({"examples":2,"negatives":2,"negatives_routed":1,"routed_right":1,"routed_wrong":1})");
}

TEST_F(Api, ShowsWhereTheGatewaySentARequest) {
  decide(kLetters);
  services->store().log(std::vector<LoggedDecision>{
      {.id = "a", .time = record_time(), .router = "main", .gateway = Relayed{"up", "small", "route", true}},
      {.id = "b", .time = record_time(), .router = "main"}});
  const std::string member =
      R"("gateway":{"upstream":"up","model":"small","reason":"route","shadow":true,"matches":[]})";
  for (const std::string path : {"decisions/a", "decisions", "export/decisions?rows=all"})
    EXPECT_THAT(send("GET /v1/" + path).body, HasSubstr(member)) << path;
  EXPECT_FALSE(call("GET /v1/decisions/b").contains("gateway"));
  EXPECT_EQ(call("GET /v1/decisions/b").at("certainty"), nullptr);
}

TEST_F(Api, ErasesATextFromTheLogAndEveryRouter) {
  correct(decide("x y z"), "marks");
  call("POST /v1/examples?router=other", R"({"text": "X  y z", "route": "marks"})");
  decide("x y z");  // not yet written
  EXPECT_EQ(call("POST /v1/erase", R"({"text": "x y z"})").dump(),
            R"({"decisions":2,"entries":2,"examples_in_files":0,"left_in_routes":[],"purged":true})");
  for (const std::string list :
       {"decisions?", "changes?", "changes?router=other&", "examples?", "examples?router=other&"})
    EXPECT_THAT(send("GET /v1/" + list + "limit=1000").body, Not(HasSubstr("y z"))) << list;
  const std::string trained_on = toy_examples(1, 1)[0].request.messages[0].content;
  EXPECT_EQ(call("POST /v1/erase", Json{{"text", trained_on}}.dump())["examples_in_files"], 2);
}

TEST_F(Api, ReloadsAndRefits) {
  EXPECT_EQ(call("POST /v1/reload")["outcome"], "unchanged");
  correct(decide(kDigits), "digits");
  EXPECT_EQ(send("POST /v1/refit").status, 202);
  while (call("GET /v1/routers")["routers"][0]["refit"]["outcome"] == "running")
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(call("GET /v1/routers")["routers"][0]["refit"]["outcome"], "kept");
}

TEST_F(Api, TheDocumentHasEveryEndpointAndNoOther) {
  EXPECT_THAT(send("GET /openapi.json").body, Not(HasSubstr("security")));
  author = {};  // as where there are keys
  const Json document = call("GET /openapi.json");
  std::set<std::string> described;
  for (const auto& [path, methods] : document["paths"].items()) {
    for (const auto& [method, operation] : methods.items())
      described.insert(fmt::format("{} {} {}", method, path, operation["security"].dump()));
  }
  constexpr std::array kSecurity{"[]", R"([{"routingKey":[]},{"adminKey":[]}])", R"([{"adminKey":[]}])"};
  std::set<std::string> served{"get / []"};  // the console shares its path with TEI's clients
  for (const Endpoint& endpoint : endpoints) {
    served.insert(fmt::format("{} {} {}", ascii_lowercase(endpoint.method), endpoint.pattern,
                              kSecurity.at(static_cast<std::size_t>(endpoint.access))));
  }
  EXPECT_EQ(served, described);
}

TEST(ApiTimes, AreRfc3339) {
  using api::parse_time;
  EXPECT_EQ(format_time(1'709'210'096'007), "2024-02-29T12:34:56.007Z");
  EXPECT_EQ(parse_time("2024-02-29T12:34:56.0079Z", "t"), 1'709'210'096'007);
  EXPECT_EQ(parse_time("2024-02-29T07:04:56.5-05:30", "t"), 1'709'210'096'500);
  EXPECT_EQ(parse_time("1970-01-02", "t"), 86'400'000);
  for (const char* bad : {"", "2023-02-29", "2024-2-9", "2024-02-29T12:34:56", "2024-02-29T24:00:00Z",
                          "2024-02-29T12:34:56.Z", "2024-02-29T12:34:56+24:00"})
    EXPECT_THROW(parse_time(bad, "t"), api::Refusal) << bad;
}

}  // namespace
}  // namespace turnout::serving
