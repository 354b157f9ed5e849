#include "routing/text/conversation.h"

#include "routing/text/follow_ups.h"
#include "routing/text/splitting.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

using testing::ElementsAre;

TEST(Conversation, CutsWholeHarnessBlocksOnly) {
  const auto read = [](const char* text) {
    const Request request(text);
    return std::string(Conversation(request, usual_harness_tags()).last());
  };
  EXPECT_EQ(read("a <system-reminder>x <b></system-reminder> b <ide_selection n=1>y</ide_selection>"),
            "a\nb");
  EXPECT_EQ(read("<ide_selection>a <ide_selection>b</ide_selection> c</ide_selection> d"), "d");
  EXPECT_EQ(read("# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nb\n</INSTRUCTIONS>\nc <skill>d</skill>"),
            "c");
  for (const char* text :
       {"what is <system-reminder> for?", "<INSTRUCTIONS>a</INSTRUCTIONS>",
        "# AGENTS.md instructions are long", "<system-reminders>x</system-reminders>", " 1 < 2 <"})
    EXPECT_EQ(read(text), text);
}

TEST(Conversation, AStoredListOfTagsGrowsOnlyIfItWasTheUsualOne) {
  std::vector<std::string> tags{"system-reminder",      "environment_details", "environment_context",
                                "user_instructions",    "ide_opened_file",     "ide_selection",
                                "local-command-stdout", "local-command-caveat"};
  EXPECT_EQ(up_to_date(tags), usual_harness_tags());
  tags.emplace_back("own");
  EXPECT_EQ(up_to_date(tags), tags);
  EXPECT_THAT(up_to_date({"system-reminder"}), ElementsAre("system-reminder"));
  EXPECT_THAT(up_to_date({}), ElementsAre());
}

TEST(Conversation, KeepsWhatPeopleAndTheAssistantSaid) {
  const Request request(std::vector<Message>{{"system", "s"},
                                             {"user", "a"},
                                             {"assistant", ""},
                                             {"tool", "t"},
                                             {"assistant", " b "},
                                             {"user", "yes"},
                                             {"assistant", "d"}});
  const Conversation conversation(request, {});
  EXPECT_EQ(conversation.question(), "b");
  EXPECT_FALSE(conversation.is_in_tool_loop());
  EXPECT_EQ(with_its_context(conversation), "User: a\nAssistant: b\nUser: yes");
}

TEST(FollowUps, AreToldByTheirWords) {
  const auto expect = [](ContextDependence dependence, std::initializer_list<const char*> turns,
                         const char* question = "") {
    for (const char* turn : turns) EXPECT_EQ(context_dependence_of(turn, question), dependence) << turn;
  };
  expect(ContextDependence::kValue, {"48213", "", "it\u2019s AB-12", "a@b.example"});
  expect(ContextDependence::kApproval, {"Yes, do that.", "go ahead", "please do", "ok thanks", "why not"});
  expect(ContextDependence::kRefusal, {"no", "please don't", "do not do that", "that is not right"});
  expect(ContextDependence::kStrong, {"the other one", "thanks", "?!"});
  expect(ContextDependence::kStrong, {"Lisbon", "next Friday"}, "Found it. Which city?");
  expect(ContextDependence::kSlight, {"I am leaving Chicago for Phoenix early on Friday"}, "Where to?");
  expect(ContextDependence::kSlight, {"is it refundable?", "Lisbon", "and in Paris?", "What about Tuesday"},
         "Anything else?");
  expect(ContextDependence::kNone,
         {"what is the capital of Peru?", "book me a flight to Oslo", "play some music",
          "ok and how do I knit a scarf", "also when do tulips bloom",
          "\u660e\u65e5\u306e\u5929\u6c17\u3092\u6559\u3048\u3066"});
}

TEST(FollowUps, AnOfferSaysWhatCouldBeDone) {
  const auto offer = [](std::string_view said) { return read_reply("yes", said).offer; };
  EXPECT_EQ(offer("It is booked. Would you like me to help find a hotel? Let me know."),
            "Would you like me to help find a hotel?");
  EXPECT_EQ(offer("Limes and onions. Add them to your list?"), "Add them to your list?");
  EXPECT_EQ(offer("I can also cancel the card. Shall I?"), "I can also cancel the card.");
  for (const char* said : {"Shall I go ahead?", "I can see the charge. Anything else?",
                           "The card is blocked.", "Was your card stolen?", "I'll send the receipt.",
                           "When do you want to fly?", "\u00bfTiene el n\u00famero de pedido?", "?", ""})
    EXPECT_EQ(offer(said), "") << said;
}

TEST(Clauses, EndAtStopsAndJoiners) {
  EXPECT_THAT(clauses_of("Pay $1,200.50 to Dr. Sandy, and then call her.\n- why? And"),
              ElementsAre("Pay $1,200.50 to Dr. Sandy", "call her", "why?"));
  EXPECT_THAT(clauses_of("\u4e00\u3002\u4e8c"), ElementsAre("\u4e00", "\u4e8c"));
  EXPECT_THAT(clauses_of(" , and "), ElementsAre());
}

}  // namespace
}  // namespace turnout::routing
