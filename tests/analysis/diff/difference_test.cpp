#include "turnout/difference.h"

#include "support/support.h"

namespace turnout::analysis {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

TEST(Difference, CountsMovesAndTheirEffects) {
  const Replay replay{{{"0", "a"}, {"1", "b"}, {"2", "c"}, {"3", {}}, {"4", "a"}, {"5", {}}, {"6", {}}},
                      {true, true, true, true, true}};
  const Choice a{"a"};
  const Choice b{"b"};
  const Difference found = diff(replay, {a, a, a, a, {}, Choice{{}, Verdict::kAmbiguous}, b},
                                {b, b, b, Choice{}, a, Choice{{}, Verdict::kOutOfScope}, a});
  EXPECT_THAT(found, FieldsAre(6, 1, 4, 1, 2, 2, 1, testing::SizeIs(3), testing::SizeIs(5), 2, 1,
                               FieldsAre(3, 1, 2, 1, 1), FieldsAre(3, 1, 2, 1, 0)));
  EXPECT_THAT(found.moves[0], FieldsAre("a", "b", 3, 1, 1, 1, 1));
  EXPECT_EQ(found.changes[2].effect, Change::Effect::kStillWrong);
  EXPECT_EQ(found.changes[4].effect, Change::Effect::kUnlabelled);
  EXPECT_THAT(test::error_of([&] { diff(replay, Choices(7), Choices(7, a)); }), HasSubstr("no request has"));
}

TEST(Difference, AMisrouteIsWorseThanNoRoute) {
  const Replay replay = Replay::of_labelled({{"0", "a"}, {"1", "a"}, {"2", "a"}});
  const Choice none{{}, Verdict::kOutOfScope};
  const Choice b{"b"};
  const Difference found = diff(replay, {b, none, none}, {none, b, b});
  EXPECT_EQ(found.gains, 1U);
  EXPECT_EQ(found.losses, 2U);
  EXPECT_EQ(found.changes[0].effect, Change::Effect::kNowUnrouted);
  EXPECT_EQ(found.changes[1].effect, Change::Effect::kNowMisrouted);
  EXPECT_THAT(found.moves[0], FieldsAre(std::nullopt, "b", 2, 0, 0, 0, 2));
  EXPECT_THAT(to_text(found), testing::ContainsRegex("Losses: 2 .*now_misrouted.*now_unrouted"));
  EXPECT_THAT(to_json(found), HasSubstr(R"("gains":1,"losses":2,"routing_before":{"routed_right":0,)"));
}

TEST(Replay, KeepsALogsUnlabelledRowsAndTheLayoutsOfExamples) {
  const test::TempDir folder;
  const Replay log =
      read_replay(folder.write("log.csv", "Query,Intent\none,a\ntwo,\nthree,a\nfour,a\nfive,b\n"));
  EXPECT_THAT(log.labelled, ElementsAre(true, false, true, true, true));
  EXPECT_EQ(log.rows.at(1).request, Request("two"));
  const Replay examples = read_replay(folder.write("data.csv", "intent,examples\na,\"one\ntwo\"\n"));
  EXPECT_THAT(examples.labelled, ElementsAre(true, true));
  EXPECT_EQ(examples.rows.at(1).request, Request("two"));
}

TEST(DecisionLog, ReadsOtherRoutersKeysAndFindsRequestsByText) {
  const test::TempDir folder;
  const DecisionLog log = read_decision_log(folder.write("log.jsonl", R"({"text": "one", "name": "a"}
{"input": "two", "teacher": 7}
{"messages": [{"role": "user", "content": "one"}], "route": null, "verdict": "ambiguous", "label": "a"}
{"error": {"message": "bad"}}
{"query": "three", "label": "oos"}
)"));
  EXPECT_THAT(log.replay.labelled, ElementsAre(false, false, true, false, false));
  const Choice unsure{{}, Verdict::kAmbiguous};
  EXPECT_EQ(choices_of(log, read_replay(folder.write("in.txt", "two\none\n\none\none\nfour\nthree\n"))),
            (Choices{Choice{"7"}, Choice{"a"}, unsure, unsure, {}, Choice{}}));
  EXPECT_THAT(test::error_of([&] { choices_of(log, {{{"five", {}}}}); }), HasSubstr("for none of the 1"));
  EXPECT_THAT(test::error_of([&] { read_decision_log(folder.write("bad.jsonl", R"({"text": "one"})")); }),
              HasSubstr("bad.jsonl:1: has no \"route\""));
}

}  // namespace
}  // namespace turnout::analysis
