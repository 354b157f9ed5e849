// The uniform sample, and the live error.
#include <set>

#include "serving/api/api_fixture.h"
#include "support/wait_until.h"

namespace turnout::serving {
namespace {

using namespace test;

class Sample : public Api {
 protected:
  static constexpr const char* kSure = "1 2 3 4 4 3 2 1";  // routed to digits

  void SetUp() override { start({.sample = 1}); }

  static std::string path_of(const Json& decision) {
    return "/v1/sample/" + decision.at("id").get<std::string>();
  }
  Json label(const Json& decision, const Json& route) {
    return call("POST " + path_of(decision) + "/label", Json{{"route", route}}.dump());
  }
  void act_on(const Json& entry, const std::string& action) {
    call("POST /v1/changes/" + entry.at("number").dump() + "/" + action);
  }
  Json current() { return call("GET /v1/live-error")["current"]; }
  std::vector<std::string> queued() {
    std::vector<std::string> ids;
    const Json listed = call("GET /v1/sample?limit=1000");
    for (const Json& decision : listed["decisions"]) ids.push_back(decision["id"]);
    return ids;
  }
  // As "1/2".
  static std::string part(const Json& rate) {
    return rate.is_null() ? "none" : rate["count"].dump() + "/" + rate["total"].dump();
  }
};

TEST_F(Sample, IsNotKeptUnlessAskedFor) {
  start({});
  const Json decision = decide(kSure);
  EXPECT_EQ(send("POST " + path_of(decision) + "/label", R"({"route": null})").json["error"]["code"],
            "not_sampled");
  EXPECT_EQ(call("GET /v1/decisions")["decisions"][0]["text"], nullptr);
  const Json error = call("GET /v1/live-error");
  EXPECT_EQ(error["sample"], 0);
  EXPECT_EQ(error["current"]["labels"], 0);
  EXPECT_EQ(error["current"]["wrong_among_routed"], nullptr);
  EXPECT_EQ(error["earlier"], nullptr);
}

TEST_F(Sample, DrawsEveryVerdictAlikeButNotTheConsolesOwnPrompts) {
  start({.sample = 0.3});
  for (const char* text : {kSure, ""})
    call("POST /v1/route", Json{{"texts", std::vector<std::string>(300, text)}}.dump());
  headers["x-request-id"] = "console";
  call("POST /v1/route", Json{{"texts", std::vector<std::string>(100, "b c d")}}.dump());
  std::map<std::string, int> drawn;
  const Json listed = call("GET /v1/sample?limit=1000");
  for (const Json& decision : listed["decisions"]) ++drawn[decision["text"]];
  EXPECT_EQ(drawn.size(), 2);
  for (const auto& [text, count] : drawn) EXPECT_NEAR(count, 90, 48) << text;  // six standard deviations
}

TEST_F(Sample, IsOfferedInARandomOrderThatStays) {
  std::vector<std::string> ids(30);
  std::ranges::generate(ids, [&] { return decide(kSure)["id"].get<std::string>(); });
  const std::vector<std::string> order = queued();
  EXPECT_THAT(order, testing::UnorderedElementsAreArray(ids));
  EXPECT_NE(order, ids);
  EXPECT_NE(order, std::vector(ids.rbegin(), ids.rend()));
  label({{"id", order[0]}}, "digits");
  EXPECT_EQ(queued(), std::vector(order.begin() + 1, order.end()));
}

TEST_F(Sample, MeasuresDecisionsAsTheyWereServed) {
  const std::vector<Json> decisions{decide(kSure), decide(kSure), decide("b c d f f d c b"), decide("")};
  label(decisions[0], "marks");
  EXPECT_EQ(call("GET /v1/changes")["changes"][0]["drawn"], "random");
  label(decisions[1], "digits");
  label(decisions[2], nullptr);
  label(decisions[3], nullptr);
  const Json measured = current();
  EXPECT_EQ(measured["labels"], 4);
  EXPECT_EQ(part(measured["wrong_among_routed"]), "2/3");
  EXPECT_NEAR(measured["wrong_among_routed"]["low"].get<double>(), 0.2077, 0.001);
  EXPECT_NEAR(measured["wrong_among_routed"]["high"].get<double>(), 0.9385, 0.001);
  EXPECT_EQ(part(measured["routed_right"]), "1/2");
  EXPECT_EQ(part(measured["stopped"]), "1/2");
  EXPECT_EQ(measured["learned_since"], 4);
  EXPECT_EQ(measured["newest"], call("GET /v1/decisions")["decisions"][0]["time"]);
  EXPECT_EQ(call("GET /v1/live-error?since=2999-01-01")["current"]["labels"], 0);

  label(decisions[0], "digits");
  while (services->store().trim_decisions(INT64_MAX, 0, 0)) continue;
  EXPECT_EQ(part(current()["wrong_among_routed"]), "1/3");
}

TEST_F(Sample, OtherFeedbackNeitherCountsNorLeavesTheQueue) {
  const Json reported = decide(kSure);
  const Json dismissed = decide("b c d f f d c b");
  correct(reported, "marks");
  call("POST /v1/decisions/" + dismissed["id"].get<std::string>() + "/dismiss");
  EXPECT_EQ(current()["labels"], 0);
  EXPECT_EQ(queued().size(), 2);

  label(dismissed, "letters");
  const std::string lines = send("GET /v1/export/decisions?rows=labelled").body;
  const std::vector<std::string_view> rows = split(lines, '\n');
  EXPECT_FALSE(Json::parse(rows.at(0)).contains("drawn"));
  EXPECT_EQ(Json::parse(rows.at(1))["drawn"], "random");
  EXPECT_EQ(send("GET /v1/export/decisions?rows=sample").body, lines);
}

TEST_F(Sample, ALabelCountsOnlyWhileItIsInForce) {
  const Json decision = decide(kSure);
  const auto state = [&] {
    const Json measured = current();
    return measured["labels"].dump() + " labelled, " + measured["waiting"].dump() + " waiting";
  };
  act_on(label(decision, "digits"), "undo");
  EXPECT_EQ(state(), "0 labelled, 1 waiting");
  call("POST /v1/freeze");
  const Json declined = label(decision, "digits");
  EXPECT_EQ(state(), "0 labelled, 0 waiting");
  act_on(declined, "undo");
  EXPECT_EQ(state(), "0 labelled, 1 waiting");
  const Json approved = label(decision, "digits");
  call("POST /v1/thaw");
  act_on(approved, "approve");
  EXPECT_EQ(state(), "1 labelled, 0 waiting");
  call("POST /v1/erase", Json{{"id", decision["id"]}}.dump());
  EXPECT_EQ(state(), "0 labelled, 0 waiting");
  EXPECT_EQ(current()["without_text"], 1);
  EXPECT_EQ(send("POST " + path_of(decision) + "/label", R"({"route": null})").status, 409);
}

TEST_F(Sample, CountsWhatWasSkipped) {
  const Json decision = decide(kSure);
  EXPECT_EQ(call("POST " + path_of(decision) + "/skip")["sample"]["skipped"], true);
  EXPECT_EQ(current()["skipped"], 1);
  EXPECT_EQ(queued().size(), 0);
  call("DELETE " + path_of(decision) + "/skip");
  EXPECT_EQ(current()["skipped"], 0);
  EXPECT_EQ(queued().size(), 1);
  EXPECT_EQ(send("POST " + path_of(decision) + "/label", "{}").fault(), "400 route");
  EXPECT_EQ(send("POST " + path_of(decision) + "/label", R"({"route": "x"})").fault(), "404 route");
}

TEST_F(Sample, AnEarlierFitsFigureIsKeptApart) {
  const Json late = decide(kSure);
  decide(kSure);
  label(decide("1 2 3 4 1 2"), "digits");
  LiveRouter& live = *services->routers()[0];
  call("POST /v1/refit");
  wait_until([&] { return live.last_refit().outcome != Attempt::Outcome::kRunning; });
  ASSERT_EQ(live.last_refit().outcome, Attempt::Outcome::kKept);
  const Json fresh = decide(kSure);
  EXPECT_EQ(queued().at(0), fresh["id"].get<std::string>());
  label(late, "digits");
  Json error = call("GET /v1/live-error");
  EXPECT_EQ(error["current"]["fit"], fresh["version"]);
  EXPECT_EQ(error["current"]["labels"], 0);
  EXPECT_EQ(error["earlier"]["labels"], 2);
  EXPECT_EQ(error["earlier"]["ended_by"], "refit");
  EXPECT_EQ(error["waiting"], 2);

  call("POST /v1/changes/2/undo");
  EXPECT_EQ(current()["labels"], 2);

  // The label has the route's new name, and the decision had its old one.
  learn(router(), {.rename_routes = {{"digits", "numbers"}}}).save(live.options().file);
  ASSERT_EQ(call("POST /v1/reload")["outcome"], "kept");
  label(fresh, "numbers");
  error = call("GET /v1/live-error");
  EXPECT_EQ(error["current"]["labels"], 0);
  EXPECT_EQ(error["earlier"]["ended_by"], "new_file");
  EXPECT_EQ(part(error["earlier"]["wrong_among_routed"]), "0/1");
}

}  // namespace
}  // namespace turnout::serving
