#include "serving/store/truncation.h"

#include "base/utf8.h"
#include "serving/store/decision_recorder.h"
#include "serving/store/store_fixture.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::HasSubstr;

std::size_t bytes_of(const Request& request) {
  std::size_t bytes = 0;
  for (const Message& message : request.messages) bytes += message.role.size() + message.content.size();
  return bytes;
}

TEST(Shortening, KeepsTheLastTurnsOfAnyRequestWithinTheBound) {
  std::string accents = "x";
  for (int i = 0; i < 20'000; ++i) accents += "é";
  std::vector<Message> chat(30, {"assistant", accents});
  chat[20] = {"user", "start " + accents + " end"};
  chat.back() = {"tool", "result"};
  const Request kept = truncated(Request(chat));
  ASSERT_EQ(kept.messages.size(), 10);
  EXPECT_THAT(kept.messages[8].content,
              testing::AllOf(testing::StartsWith("start "), HasSubstr(kCutMark), testing::EndsWith(" end")));
  EXPECT_EQ(kept.messages[9], chat.back());

  for (const Request& request : {Request(chat), Request(accents), Request(std::vector<Message>(100'000)),
                                 Request(std::vector<Message>{{accents, accents}}), Request()}) {
    const Request once = truncated(request);
    EXPECT_LE(bytes_of(once), kMaxLoggedBytes);
    EXPECT_LE(once.messages.size(), 10);
    EXPECT_EQ(truncated(once), once);
    for (const Message& message : once.messages) EXPECT_TRUE(is_valid_utf8(message.role + message.content));
  }
}

TEST_P(Stores, LoseNoDecisionToAFewLongPrompts) {
  {
    DecisionRecorder log(*store, {.bytes = 2'000'000});
    log.add(logged("first", "short"));
    for (int i = 0; i < 58; ++i) log.add(logged(unique_id(), std::string(1'000'000, 'x')));
    EXPECT_EQ(log.dropped(), 0);
  }
  EXPECT_EQ(ids().size(), 59);
}

TEST_P(Stores, ListALongRequestOfAnEarlierReleaseShortenedAndKeepItWhole) {
  const Request request(std::string(200'000, 'x'));
  store->log(std::vector{logged("long", request)});
  EXPECT_TRUE(store->decisions({.router = "main", .for_review = true}).at(0).request == truncated(request));
  EXPECT_TRUE(store->decision("long")->request == request);
}

}  // namespace
}  // namespace turnout::serving
