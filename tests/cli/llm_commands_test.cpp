#include "cli/program.h"
#include "routing/llm/mock_llm.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

using LlmCommands = Program;

TEST_F(LlmCommands, RouteKeepsItsAnswersAndGivesUpOnAFailingEndpoint) {
  const LoopbackPort closed;
  train("m", {"--method", "llm", "--set", "url=" + closed.url()});
  MockServer server(in_turn({says("digits"), {400}, says("what?"), {400}}));
  const Result result =
      turnout({"route", router_, "a", "b", "c", "d", "e", "f", "g", "--llm-url", server.url()});
  const auto failed = HasSubstr("HTTP 400");
  EXPECT_THAT(lines_of(result.out),
              ElementsAre(HasSubstr("digits   routed"), failed, HasSubstr("named no route"), failed, failed,
                          failed, HasSubstr("not sent")));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(server.take_requests(), SizeIs(6));
  expect_failure(turnout({"eval", router_, data_, "--llm-url", closed.url()}), 1, {"server is running"});
  expect_failure(
      turnout({"route", router_, "a", "--llm-url", server.url(), "--llm-key-env", "TURNOUT_NO_SUCH_KEY"}), 2,
      {"not set"});
}

TEST_F(LlmCommands, NoneSendsAnythingToTheUrlInAFile) {
  const ScopedEnv key("TURNOUT_LLM_KEY", "sk-secret");
  MockServer theirs(in_turn({says("digits")}));
  train(bert_);
  const std::string own = std::exchange(router_, folder_ / "theirs.turnout");
  train("m", {"--method", "llm", "--set", "url=" + theirs.url()});
  for (Strings command : {Strings{"route", router_, "a"},
                          {"eval", router_, data_},
                          {"eval", own, data_, "--baseline", router_},
                          {"diff", own, router_, "--input", data_}}) {
    expect_failure(turnout(command), 2, {theirs.url(), "--llm-url"});
    MockServer mine(in_turn({says("digits")}));
    command.insert(command.end(), {"--llm-url", mine.url()});
    EXPECT_EQ(turnout(command).status, 0) << command[0];
    EXPECT_EQ(mine.take_requests().at(0).header("authorization"), "Bearer sk-secret");
  }
  EXPECT_THAT(turnout({"export", router_}).out, HasSubstr("digits"));
  EXPECT_THAT(theirs.take_requests(), SizeIs(0));
}

TEST_F(LlmCommands, RouteSaysOnceThatTheJudgeFailed) {
  train(bert_, {"--min-confidence", "digits=1"});
  const MockServer server(in_turn({says("marks"), busy()}));
  const Result result = turnout({"route", router_, kDigits, kDigits, kDigits, "--judge", server.url()});
  EXPECT_EQ(result.status, 0);
  const auto stands = AllOf(HasSubstr("ambiguous"), HasSubstr("judge: failed"));
  EXPECT_THAT(lines_of(result.out), ElementsAre(HasSubstr("marks    routed"), stands, stands));
  EXPECT_THAT(lines_of(result.err), ElementsAre(AllOf(HasSubstr("2 of 3"), HasSubstr("HTTP 503"))));
  expect_failure(turnout({"route", router_, "a", "--judge-model", "m"}), 2, {"URL is missing"});
  expect_failure(turnout({"route", router_, "a", "--judge-timeout", "0"}), 2, {"--judge-timeout"});
  expect_failure(turnout({"route", router_, "a", "--llm-url", server.url()}), 2, {"method llm"});
}

TEST_F(LlmCommands, GenerateWritesDataThatTrains) {
  const std::string routes = folder_.write("routes.jsonl", R"({"label": "a", "tools": ["hammer"]})"
                                                           "\n" +
                                                               row("a seed", "b"));
  const MockServer server(in_turn({says("1. one\n2. two\n3. three\n4. four")}));
  const auto generate = [&](const std::string& output, const char* count) {
    return turnout(
        {"generate", routes, "-o", output, "--count", count, "--llm-url", server.url(), "--model", "m"});
  };
  expect_failure(generate(data_, "2"), 1, {"left alone"});
  expect_failure(generate(routes, "2"), 2, {"both an input and the output"});
  expect_failure(turnout({"generate", routes, "-o", data_, "--model", "m"}), 2, {"--llm-url"});

  data_ = folder_ / "written.jsonl";
  EXPECT_THAT(generate(data_, "2").out, HasSubstr("4 model-written examples"));
  EXPECT_THAT(train(bert_), HasSubstr("4 of 2 routes"));
  const Result more = generate(data_, "3");
  EXPECT_EQ(more.status, 1);
  EXPECT_THAT(more.err, HasSubstr("too few distinct examples for 2 routes"));
}

}  // namespace
}  // namespace turnout::cli
