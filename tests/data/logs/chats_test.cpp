#include "data/logs/logs.h"

namespace turnout::data {
namespace {

using test::Strings;
using testing::HasSubstr;

TEST_F(Logs, OnlyTheCustomersRowsAreRequests) {
  for (const auto& [column, customer, agent] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {"role", "user", "assistant"},
           {"Direction", "Ｉｎbound", "Outbound"},
           {"sender", "Visitor 12", "Maria"},
           {"author", "ann@example.com", "Support Bot"},
           {"inbound", "True", "False"},
           {"type", "human", "ai"}}) {
    const std::string log = fmt::format(
        "chat_id,{0},message\n1,{1},pay\n2,{1},book\n1,{2},Now?\n2,{2},Where?\n1,{1},yes\n,{1},alone\n",
        column, customer, agent);
    EXPECT_EQ(rows(log), (Strings{"pay", "book", "-", "-", "pay | (assistant) Now? | yes", "alone"}))
        << column;
  }
}

TEST_F(Logs, AColumnThatOnlySoundsLikeASpeakerIsIgnored) {
  EXPECT_EQ(rows("session_id,role,type,text\n1,admin,note,one\n1,manager,user,two\n"),
            (Strings{"one", "two"}));
  EXPECT_EQ(source_.layout, "text in 'text'");
}

TEST_F(Logs, ASpeakerOfNeitherSideIsAnError) {
  EXPECT_EQ(rows("sender,text\ncustomer,one\nbot,two\nMaria,three\nsystem,four"),
            (Strings{"one", "-", "ERROR", "-"}));
  EXPECT_THAT(errors_, HasSubstr(R"(log:4: 'sender' is "Maria", who may be the customer or the agent)"));
}

TEST_F(Logs, LaterTurnsAreNeverContext) {
  EXPECT_EQ(rows("time,chat,role,text\n10:02,1,user,yes\n10:01,1,agent,Now?\n9:59,1,user,pay"),
            (Strings{"yes", "-", "pay"}));
  EXPECT_THAT(source_.layout, HasSubstr("the newest row is first"));
}

TEST_F(Logs, AContextIsBounded) {
  std::string log = "chat,role,text\n";
  for (int i = 1; i <= 20; ++i) log += fmt::format("a,user,{}\n", i);
  EXPECT_EQ(rows(log).back(), "13 | 14 | 15 | 16 | 17 | 18 | 19 | 20");
}

TEST_F(Logs, AnExportedConversationGivesItsLastRequestOrEach) {
  for (
      const std::string_view log :
      {R"({"conversations": [{"from": "human", "value": "pay"}, {"from": "gpt", "value": "Now?"},)"
       R"({"from": "human", "value": "yes"}, {"from": "gpt", "value": "Done."}]})",
       R"([{"chat_messages": [{"sender": "human", "text": "pay"}, {"sender": "assistant", "text": "Now?"},)"
       R"({"sender": "human", "content": [{"type": "text", "text": "yes"}]}]}])",
       R"({"id": 1, "messages": [{"role": "customer", "text": "pay"}, {"role": "agent", "text": "Now?"},)"
       R"({"role": "customer", "text": "yes"}]})",
       R"([{"title": "Bill", "current_node": "c", "mapping": {"root": {"message": null, "parent": "c"},)"
       R"("c": {"parent": "b", "message": {"author": {"role": "user"}, "content": {"parts": [{}, "yes"]}}},)"
       R"("a": {"parent": "root", "message": {"author": {"role": "user"}, "content": {"parts": ["pay"]}}},)"
       R"("b": {"parent": "a", "message": {"author": {"role": "assistant"}, "content": {"parts": ["Now?"]}}},)"
       R"("edited": {"parent": "b", "message": {"author": {"role": "user"}, "content": {"parts": ["no"]}}}}}])"}) {
    EXPECT_EQ(rows(log), Strings{"pay | (assistant) Now? | yes"}) << log << errors_;
    EXPECT_EQ(rows(log, "log", {.takes_each_turn = true}), (Strings{"pay", "pay | (assistant) Now? | yes"}));
  }
  EXPECT_EQ(rows(R"({"conversations": [{"from": "Ann", "value": "hi"}]})"), Strings{"ERROR"});
  EXPECT_THAT(errors_, HasSubstr(R"(turn 1 is from "Ann")"));
}

}  // namespace
}  // namespace turnout::data
