// Outcomes as feedback on what the gateway relayed. tests/gateway has them with a router of outcomes.
#include "serving/api/api_fixture.h"

namespace turnout::serving {
namespace {

class Outcomes : public test::Api {
 protected:
  void relayed(const std::string& id, const std::optional<Request>& text,
               const Relayed& where = {"cloud", "big", "route", false, {}, 0.9}) {
    if (!services) start();
    services->decision_log().add(
        {.id = id, .time = record_time(), .router = "main", .request = text, .gateway = where});
    if (!where.upstream.empty()) services->decision_log().add(LateAnswer{id, {"big", 0.25}});
  }

  test::Reply rate(const std::string& id, const std::string& fields) {
    return send("POST /v1/feedback", R"({"id": ")" + id + "\", " + fields + "}");
  }

  // Each row's id and score.
  std::string exported(const std::string& query = "") {
    const test::Reply reply = send("GET /v1/export/outcomes" + query);
    std::string rows;
    for (const std::string_view line : split(reply.body, '\n')) {
      if (line.empty()) continue;
      const Json row = Json::parse(line);
      rows += row["id"].get<std::string>() + "=" + row["score"].dump() + " ";
    }
    return rows;
  }
};

TEST_F(Outcomes, AreExportedWithWhatAnsweredAndChangeNoRouter) {
  relayed("a", "1 2 3");
  relayed("b", std::nullopt);
  relayed("c", std::nullopt);
  const Json examples = call("GET /v1/routers")["routers"][0]["examples"];
  EXPECT_EQ(rate("a", R"("thumb": "down")").json["kind"], "outcome");
  Json row = Json::parse(send("GET /v1/export/outcomes").body);
  row.erase("time");
  EXPECT_EQ(row, Json::parse(R"({"id": "a", "text": "1 2 3", "model": "big", "score": 0, "cost": 0.25,
                                 "probability": 0.9})"));
  rate("b", R"("pass": true)");
  EXPECT_EQ(rate("c", R"("score": 0.5, "text": "b c", "cost": 3)").json["outcome"]["cost"], 3);
  rate("a", R"("thumb": "up")");
  EXPECT_EQ(exported(), "c=0.5 a=1.0 ");
  EXPECT_EQ(exported("?rows=all"), "b=1.0 c=0.5 a=1.0 ");
  EXPECT_EQ(exported("?until=2020-01-01"), "");
  call("POST /v1/changes/4/undo");
  EXPECT_EQ(exported(), "a=0.0 c=0.5 ");
  EXPECT_EQ(call("GET /v1/routers")["routers"][0]["examples"], examples);
  EXPECT_EQ(call("GET /v1/decisions/a")["reviewed"], false);
}

TEST_F(Outcomes, OfConfinedRequestsKeepNoTextAndAreNotExported) {
  relayed("a", std::nullopt,
          {"home", "big", "route", false, {{"private", "pattern", "card", "", 0, 0, 1, ""}}, 1});
  for (const std::string text :
       {R"("text": "Jane Roe")", R"("messages": [{"role": "user", "content": "Jane Roe"}])"}) {
    const Json entry = rate("a", R"("pass": true, )" + text).json;
    EXPECT_EQ(entry["status"], "applied");
    EXPECT_EQ(entry["route"], "private");
    EXPECT_EQ(entry["outcome"]["probability"], nullptr);
  }
  EXPECT_EQ(exported() + exported("?rows=all"), "");
  EXPECT_THAT(send("GET /v1/changes").body, testing::Not(testing::HasSubstr("Jane")));
  EXPECT_EQ(call("POST /v1/erase", R"({"text": "jane roe"})")["entries"], 0);
}

TEST_F(Outcomes, WaitForApprovalAsOtherFeedbackDoes) {
  start({.texts = KeptTexts::kAll}, true);
  relayed("a", "1 2 3");
  author = {.key = "app"};
  const Json entry = rate("a", R"("pass": true)").json;
  EXPECT_EQ(entry["status"], "waiting");
  EXPECT_EQ(entry["text"], nullptr);
  author = {.key = "ops", .trusted = true};
  EXPECT_EQ(exported(), "");
  call("POST /v1/changes/1/approve");
  EXPECT_EQ(exported(), "a=1.0 ");
  EXPECT_EQ(call("GET /v1/decisions/a")["reviewed"], false);
  call("POST /v1/undo", R"({"key": "app"})");
  EXPECT_EQ(exported(), "");
  call("POST /v1/freeze");
  EXPECT_EQ(rate("a", R"("pass": true)").json["status"], "waiting");
}

TEST_F(Outcomes, AreErasedByTextOrById) {
  relayed("a", "ask Jane Roe");
  relayed("b", std::nullopt);
  relayed("c", "1 2 3");
  for (const char* id : {"a", "b", "c"}) rate(id, R"("score": 1)");
  EXPECT_EQ(call("POST /v1/erase", R"({"text": "jane roe"})")["entries"], 1);
  EXPECT_EQ(call("POST /v1/erase", R"({"id": "b"})")["entries"], 1);
  EXPECT_EQ(exported("?rows=all"), "c=1.0 ");
  EXPECT_EQ(call("GET /v1/changes?status=erased")["changes"].size(), 2);
}

TEST_F(Outcomes, AreRefusedWhereTheyMeanNothing) {
  relayed("a", "1 2 3");
  relayed("refused", "1 2 3", {"", "", "confined"});
  EXPECT_EQ(rate("a", R"("score": 5)").fault(), "400 score");
  EXPECT_EQ(rate("a", R"("pass": 1)").fault(), "400 pass");
  EXPECT_EQ(rate("a", R"("thumb": "sideways")").fault(), "400 thumb");
  EXPECT_EQ(rate("a", R"("score": 1, "pass": true)").fault(), "400 pass");
  EXPECT_EQ(rate("a", R"("score": 1, "route": "digits")").fault(), "400 score");
  EXPECT_EQ(rate("a", R"("score": 1, "route": null)").fault(), "400 route");
  EXPECT_EQ(rate("a", R"("score": 1, "cost": -1)").fault(), "400 cost");
  EXPECT_EQ(rate("a", R"("score": 1, "model": "small")").fault(), "400 model");
  EXPECT_EQ(rate("refused", R"("score": 1)").fault(), "409 id");
  EXPECT_EQ(rate("unknown", R"("score": 1)").fault(), "404 id");
  EXPECT_EQ(rate(decide("1 2 3")["id"], R"("score": 1)").fault(), "400 id");
  EXPECT_EQ(send("POST /v1/feedback", R"({"text": "1", "score": 1})").fault(), "400 id");
  EXPECT_EQ(send("POST /v1/route", R"({"text": "1", "quality": 0.9})").fault(), "400 quality");
  EXPECT_EQ(exported("?rows=all"), "");
}

}  // namespace
}  // namespace turnout::serving
