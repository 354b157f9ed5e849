#include "serving/api/api_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

std::string with_text(const std::string& text) {
  return Json{{"text", text}}.dump();
}

TEST_F(Api, ErasesWordsInsideAMessageOrOneOfItsParts) {
  const Json parts = Json::parse(R"({"messages": [{"role": "user", "content": [
    {"type": "text", "text": "ask E\u0301mile"}, {"type": "text", "text": "Roe\u00a0today"}]}]})");
  call("POST /v1/route", parts.dump());
  decide("Émile <system-reminder>be brief</system-reminder> Roe");
  decide("Émile Roebuck");
  EXPECT_EQ(call("POST /v1/erase", with_text("ÉMILE roe"))["decisions"], 2);
  EXPECT_THAT(call("GET /v1/decisions")["decisions"][0]["text"], "Émile Roebuck");

  // As the gateway logs it.
  decide("x y z");
  EXPECT_EQ(call("POST /v1/erase", with_text("<ide_selection>q</ide_selection> x y z"))["decisions"], 1);
}

TEST_F(Api, ErasesManyThingsOnlyOnceThatIsConfirmed) {
  for (int i = 0; i < 10; ++i) decide("to Jane " + std::to_string(i));
  correct(decide("x Jane"), "marks");
  for (const char* body : {R"({"text": "jane"})", R"({"text": "jane", "confirm": 11})"}) {
    const Reply asked = send("POST /v1/erase", body);
    EXPECT_EQ(asked.fault(), "409 confirm");
    EXPECT_EQ(asked.json["matches"], 12);
    EXPECT_EQ(asked.json["entries"], 1);
  }
  EXPECT_THAT(call("GET /v1/changes")["changes"], SizeIs(1));
  EXPECT_THAT(send("GET /v1/decisions").body, HasSubstr("Jane 0"));
  EXPECT_EQ(call("POST /v1/erase", R"({"text": "jane", "confirm": 12})")["decisions"], 11);
  for (const std::string list : {"decisions", "changes", "examples?limit=1000"})
    EXPECT_THAT(send("GET /v1/" + list).body, Not(HasSubstr("Jane"))) << list;

  const Reply common =
      send("POST /v1/erase", with_text(toy_examples(20, 1)[0].request.messages[0].content.substr(0, 1)));
  EXPECT_EQ(common.fault(), "409 confirm");
  EXPECT_GT(common.json["examples_in_files"], 10);
}

TEST_F(Api, ErasesByADecisionsIdEvenOnceItHasExpired) {
  const Json kept = decide("x y z");
  const Json expired = decide("w w w");
  correct(kept, "marks");
  correct(expired, "marks");
  EXPECT_EQ(call("POST /v1/erase", Json{{"id", kept["id"]}}.dump()).dump(),
            R"({"decisions":1,"entries":1,"examples_in_files":0,"left_in_routes":[],"purged":true})");
  services->store().trim_decisions(INT64_MAX, 0, UINT64_MAX);
  EXPECT_EQ(call("POST /v1/erase", Json{{"id", expired["id"]}}.dump())["entries"], 1);
  // As after an error, when the files may be yet to be rewritten.
  EXPECT_EQ(call("POST /v1/erase", Json{{"id", expired["id"]}}.dump())["purged"], true);
  EXPECT_THAT(send("GET /v1/examples?limit=1000").body, Not(testing::ContainsRegex("x y z|w w w")));
  EXPECT_EQ(send("POST /v1/erase", R"({"id": "unknown"})").fault(), "404 id");
  EXPECT_EQ(send("POST /v1/erase", R"({"id": ""})").fault(), "404 id");
  EXPECT_EQ(send("POST /v1/erase", R"({"id": "a", "text": "b"})").status, 400);
  EXPECT_EQ(send("POST /v1/erase", with_text("\u00a0")).status, 400);
}

TEST_F(Api, ErasesByIdTheTextThatOnlyFeedbackGave) {
  start({.texts = KeptTexts::kNone});
  const Json id = decide("x y z")["id"];
  call("POST /v1/feedback", Json{{"id", id}, {"text", "x y z"}, {"route", "marks"}}.dump());
  call("POST /v1/examples", R"({"text": "x y z", "route": "marks", "router": "other"})");
  EXPECT_EQ(call("POST /v1/erase", Json{{"id", id}}.dump())["entries"], 2);
}

TEST_F(Api, ErasesFromARoutesSettingsOnceThatIsConfirmedAndSaysWhatIsLeft) {
  call("PUT /v1/routes/vip_roe",
       R"({"examples": ["x y z"], "target": "desk of Jane", "metadata": {"tier": 1, "who": "Ms\nJane"}})");
  EXPECT_EQ(send("POST /v1/erase", with_text("jane")).json["setting"]["field"], "target");
  EXPECT_THAT(call("POST /v1/erase", R"({"text": "jane", "confirm": 1})")["left_in_routes"], IsEmpty());
  EXPECT_THAT(send("GET /v1/routes").body, HasSubstr(R"("target":null,"metadata":{"tier":1})"));
  EXPECT_EQ(call("POST /v1/erase", with_text("roe"))["left_in_routes"].dump(),
            R"([{"field":"name","route":"vip_roe","router":"main"}])");
}

TEST_F(Api, TellsARouterThatItDoesNotServeOfAnErasure) {
  start();
  services->store().append("elsewhere", {.change = {.request = "for Jane"}});
  EXPECT_EQ(call("POST /v1/erase", with_text("jane"))["entries"], 1);
  EXPECT_EQ(services->store().entries("elsewhere").back().change, Erasure("jane").record());
}

TEST_F(Api, LogsALongPromptShortenedAndErasesItByItsWholeText) {
  std::string text;
  for (int i = 0; i < 50'000; ++i) text += "w" + std::to_string(i) + " ";
  const std::string id = decide(text)["id"];
  const std::string kept = call("GET /v1/decisions/" + id)["text"];
  EXPECT_LE(kept.size(), 16 << 10);
  EXPECT_THAT(kept, testing::AllOf(testing::StartsWith("w0 w1 "), testing::EndsWith(" w49999 ")));
  EXPECT_EQ(call("POST /v1/erase", with_text(text))["decisions"], 1);
}

TEST_F(Api, EndsAPageAndAPieceOfAnExportAtFourMebibytes) {
  start();
  std::vector<LoggedDecision> rows(300, {"", "", record_time(), "main", "", std::string(16'000, 'x')});
  for (LoggedDecision& row : rows) row.id = unique_id();
  services->store().log(rows);
  const Reply first = send("GET /v1/decisions?limit=1000");
  EXPECT_LT(first.body.size(), 4'300'000);
  const Json rest = call("GET /v1/decisions?limit=1000&after=" + first.json["next"].dump());
  EXPECT_EQ(first.json["decisions"].size() + rest["decisions"].size(), 300);
  EXPECT_EQ(rest["next"], nullptr);

  const Reply exported = send("GET /v1/export/decisions");
  EXPECT_LT(exported.body.size(), 4'300'000);
  std::string lines = exported.body;
  exported.more([&](const std::string& piece, bool) { lines += piece; });
  EXPECT_EQ(std::ranges::count(lines, '\n'), 300);
}

TEST_F(Api, KeepsADecisionForReviewUnlessFeedbackOnItCounts) {
  start({.texts = KeptTexts::kAll}, true);
  const Json decision = decide("x y z");
  const auto is_reviewed = [&] {
    return call("GET /v1/decisions/" + decision["id"].get<std::string>())["reviewed"];
  };
  EXPECT_EQ(correct(decision, "marks")["status"], "waiting");
  EXPECT_EQ(is_reviewed(), false);
  call("POST /v1/changes/1/approve");
  EXPECT_EQ(is_reviewed(), true);
  call("POST /v1/changes/2/undo");
  EXPECT_EQ(is_reviewed(), false);
  call("POST /v1/changes/3/undo");
  EXPECT_EQ(is_reviewed(), true);
}

TEST_F(Api, RemovesNoExampleByAnIdThatHasNamedAnother) {
  const auto add = [&](const std::string& text) {
    call("POST /v1/examples", Json{{"text", text}, {"route", "marks"}}.dump());
    return call("GET /v1/examples?q=" + text)["examples"][0]["id"].dump();
  };
  const std::string id = add("x y z");
  call("POST /v1/changes/1/undo");
  ASSERT_EQ(add("w w w"), id);
  EXPECT_EQ(send("DELETE /v1/examples/" + id).fault(), "409 conflict");
  EXPECT_EQ(call("DELETE /v1/examples/" + id + "?text=w")["text"], "w w w");
}

TEST_F(Api, ListsTheDecisionsThatARestrictionConfined) {
  decide("x y z");
  EXPECT_THAT(call("GET /v1/decisions?confined=true")["decisions"], IsEmpty());
  const Relayed relayed{
      "up", "small", "confined", false, {{"private", "pattern", "card", "messages[0]", 3, 9, 0.5, "ab"}}};
  services->store().log(
      std::vector<LoggedDecision>{{.id = "a", .time = record_time(), .router = "main", .gateway = relayed}});
  const Json listed = call("GET /v1/decisions?confined=true")["decisions"];
  ASSERT_THAT(listed, SizeIs(1));
  EXPECT_EQ(listed[0]["gateway"]["matches"], Json::parse(R"([{"restriction": "private", "cause": "pattern",
    "detail": "card", "part": "messages[0]", "begin": 3, "end": 9, "score": 0.5, "fingerprint": "ab"}])"));
}

}  // namespace
}  // namespace turnout::serving
