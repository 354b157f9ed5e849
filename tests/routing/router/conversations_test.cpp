#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using test::error_of;
using test::toy_text;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

constexpr const char* kFirst = "b c d f f d c b";
constexpr const char* kSecond = "g h j l l j h g";
constexpr const char* kThird = "p q r s s r q p";

Request talk(std::initializer_list<std::string> turns, std::optional<std::string> current = {}) {
  Request request;
  for (const std::string& turn : turns)
    request.messages.push_back({request.messages.size() % 2 == 0 ? "user" : "assistant", turn});
  request.current_route = std::move(current);
  return request;
}

std::vector<Example> single_texts() {
  std::mt19937 random(1);
  std::vector<Example> examples;
  for (int i = 0; i < 20; ++i) {
    examples.push_back({toy_text("bcdf", random), "first"});
    examples.push_back({toy_text("ghjl", random), "second"});
    examples.push_back({toy_text("pqrs", random), "third"});
  }
  return examples;
}

Router train(const std::vector<Example>& examples, TrainOptions options = {}) {
  options.model = test::fixture("models/mpnet");
  return Router::train(examples, options);
}

class Conversations : public testing::Test {
 protected:
  std::pair<std::string, Basis> routed(const Request& request, const RouteOptions& options = {}) const {
    const Decision decision = router.route(request, options);
    return {decision.route.value_or(std::string(to_string(decision.verdict))), decision.basis};
  }
  static std::pair<std::string, Basis> by(Basis basis, const char* route) { return {route, basis}; }

  Router router = train(single_texts());
};

TEST_F(Conversations, AFollowUpIsReadWithWhatItFollows) {
  for (const char* turn : {"yes, do that", "and the other?", "48213", ""}) {
    EXPECT_EQ(routed(talk({kSecond, "Done.", kFirst, "Shall I go ahead?", turn})),
              by(Basis::kConversation, "first"))
        << turn;
    EXPECT_EQ(routed(talk({kFirst, "Which one?", "77", "Sure?", turn})), by(Basis::kConversation, "first"))
        << turn;
  }
  const std::string offer = std::string("Done. Shall I ") + kThird + "?";
  EXPECT_EQ(routed(talk({kFirst, offer, "yes please"}, "first")), by(Basis::kConversation, "third"));
  EXPECT_EQ(routed(talk({kFirst, offer, "yes", "When?", "12"})), by(Basis::kConversation, "third"));
  EXPECT_EQ(routed(talk({kFirst, offer, "no thanks"})), by(Basis::kConversation, "first"));
}

TEST_F(Conversations, ANewSubjectWinsEvenIfItHasNoRoute) {
  EXPECT_EQ(routed(talk({kFirst, "Which one?", kSecond}, "first")), by(Basis::kLastTurn, "second"));
  EXPECT_EQ(routed(talk({kFirst, "Done.", "zebra waltz zone vexes oxen"}, "first")),
            by(Basis::kLastTurn, "out_of_scope"));
}

TEST_F(Conversations, TheCurrentRouteIsKeptByWhatNamesNoSubject) {
  for (const char* turn : {"48213", "", " \n", "<system-reminder>b c d f</system-reminder>", "ok"}) {
    EXPECT_EQ(routed(talk({turn}, "third")), by(Basis::kCurrentRoute, "third")) << turn;
    EXPECT_EQ(routed(talk({kFirst, "Which?", turn}), {.current_route = "third"}),
              by(Basis::kCurrentRoute, "third"));
  }
  EXPECT_EQ(routed(talk({kFirst, "Your name and address?", "zebra waltz zone vexes oxen"}, "third")),
            by(Basis::kCurrentRoute, "third"));
  EXPECT_EQ(routed(talk({kFirst, std::string("Was it ") + kSecond + "?", "yes"}, "third")),
            by(Basis::kCurrentRoute, "third"));
  Request loop = talk({kFirst, ""}, "third");
  loop.messages.push_back({"tool", kSecond});
  EXPECT_EQ(routed(loop), by(Basis::kCurrentRoute, "third"));
  EXPECT_EQ(routed(talk({""}, "third"), {.deny = {"third"}}).first, "out_of_scope");
  EXPECT_EQ(routed(talk({""}, "removed")).first, "out_of_scope");
  EXPECT_THAT(error_of([&] { router.route("1", {.current_route = "thrid"}); }), HasSubstr("'thrid' is none"));
  EXPECT_THAT(to_json(router.route(talk({"1"}, "third"))), HasSubstr(R"("basis":"current_route")"));
}

TEST_F(Conversations, OnlyAYesCarriesOverARouteThatDemandsConfidence) {
  router = learn(router, {.routes = {{.name = "first", .min_confidence = 0.6, .target = "x"}}});
  EXPECT_EQ(routed(talk({kFirst, "Are you sure?", "yes"})).first, "first");
  for (const Request& request : {talk({"no"}, "first"), talk({kFirst, "Done.", "great, thanks"}),
                                 talk({kFirst, "Would you like to wave it away instead?", "yes"})})
    EXPECT_EQ(routed(request).first, "ambiguous");
  EXPECT_EQ(router.route(talk({"no"}, "first")).target, "");
}

TEST_F(Conversations, ADecisionNamesTheRouteThatANoDeclines) {
  for (const Request& request :
       {talk({kFirst, "Are you sure?", "no"}), talk({"Hello", "Are you sure?", "no"}, "first"),
        talk({kFirst, "Are you sure?", "no", "Anything else?", "yes"})}) {
    const Decision decision = router.route(request);
    EXPECT_EQ(decision.verdict, Verdict::kOutOfScope);
    EXPECT_EQ(decision.route, std::nullopt);
    EXPECT_EQ(decision.declined, "first");
  }
}

TEST_F(Conversations, HarnessBlocksAreNotRead) {
  const auto wrapped = [](const std::string& tag) {
    return "<" + tag + " id=1>" + kSecond + kSecond + "</" + tag + ">\n" + kFirst;
  };
  EXPECT_EQ(router.route(wrapped("system-reminder")), router.route(kFirst));
  EXPECT_NE(router.route(wrapped("note")), router.route(kFirst));
  EXPECT_EQ(router.route(wrapped("note"), {.harness_tags = {"note"}}), router.route(kFirst));

  const test::TempDir folder;
  train(single_texts(), {.harness_tags = {{"note"}}}).save(folder / "router");
  router = Router::load(folder / "router");
  EXPECT_EQ(router.route(wrapped("note")), router.route(kFirst));
  EXPECT_NE(router.route(wrapped("system-reminder")), router.route(kFirst));
  EXPECT_THAT(error_of([&] { router.route("a", {.harness_tags = {"<note>"}}); }),
              HasSubstr("not a tag's name"));
}

// The last turn says nothing of the route, and would stand alone by its words.
TEST_F(Conversations, ConversationsAreLearnedAsAWhole) {
  const auto made = [](int count, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<Example> examples;
    for (int i = 0; i < count; ++i) {
      for (const char* route : {"bcdf", "ghjl"})
        examples.push_back({talk({"v", toy_text(route, random), toy_text("vwxz", random)}), route});
    }
    return examples;
  };
  EXPECT_GT(evaluate(train(made(30, 1)), made(20, 2)).accuracy, 0.9);
  EXPECT_LT(evaluate(train(made(30, 1), {.settings = {{"history", "false"}}}), made(20, 2)).accuracy, 0.75);

  const Request corrected = talk({kFirst, "Shall I go ahead?", "yes"});
  router = learn(router, {{{corrected, "third"}}});
  EXPECT_EQ(routed(corrected), by(Basis::kConversation, "third"));
  EXPECT_EQ(routed(talk({kSecond, "Shall I go ahead?", "yes"})).first, "second");
  EXPECT_EQ(router.count_trained_on(std::vector<Example>{{talk({kSecond, "So?", "yes"}), "third"}}), 0);
}

TEST_F(Conversations, ABatchGivesWhatItsRequestsGetAlone) {
  const std::vector<Request> requests{talk({kFirst, "Which?", "7"}), kThird, talk({"7"}, "second"),
                                      talk({kSecond, "OK?", "zzz vvv", "So?", "ok"})};
  const std::vector<Decision> decisions = router.route_batch(requests, {.multi = true});
  for (std::size_t i = 0; i < requests.size(); ++i)
    EXPECT_EQ(decisions[i], router.route(requests[i], {.multi = true}));
}

TEST_F(Conversations, ARoutesMetadataIsJsonThatAnyParserReads) {
  router = train(single_texts(), {.routes = {{.name = "third", .metadata = R"({"a": "\ud83d"})"}}});
  EXPECT_EQ(router.route(kThird).metadata, R"({"a": "\ufffd"})");
}

TEST_F(Conversations, AParentCanBeSureWhenItsRoutesAreNot) {
  std::vector<Example> examples = single_texts();
  std::mt19937 random(2);
  for (int i = 0; i < 20; ++i) examples.push_back({toy_text("bcdf", random), "twin"});
  router =
      train(examples,
            {.routes = {{.name = "first", .parent = "agent"},
                        {.name = "twin", .parent = "agent"},
                        {.name = "third", .parent = "other", .target = "big", .metadata = "{\n\"a\": 1}"}}});
  const Decision unsure = router.route(kFirst);
  EXPECT_EQ(unsure.verdict, Verdict::kAmbiguous);
  EXPECT_EQ(unsure.parent, "agent");
  EXPECT_GT(unsure.parent_confidence, unsure.confidence + 0.3);
  EXPECT_EQ(router.route(kSecond).parent, std::nullopt);
  EXPECT_THAT(to_json(router.route(kThird)),
              testing::ContainsRegex(R"("parent":"other",.*"target":"big","metadata":\{"a":1\})"));
  EXPECT_EQ(learn(router, {.routes = {{.name = "twin", .parent = "other"}}}).route(kFirst).parent,
            std::nullopt);
}

TEST_F(Conversations, MultiListsEachRouteThatIsAskedFor) {
  const auto intent = [](const char* route, const char* text) {
    return AllOf(Field(&Intent::route, route), Field(&Intent::text, text));
  };
  const std::string three = std::string(kThird) + ", and then " + kFirst + ". " + kSecond;
  Decision decision = router.route(three, {.multi = true});
  EXPECT_THAT(*decision.intents,
              ElementsAre(intent("third", kThird), intent("first", kFirst), intent("second", kSecond)));
  decision.intents.reset();
  EXPECT_EQ(decision, router.route(three));
  EXPECT_EQ(router.route(three, {.deny = {"first"}, .multi = true}).intents->size(), 2);
  EXPECT_THAT(*router.route(std::string(kFirst) + " and " + kFirst, {.multi = true}).intents,
              ElementsAre(Field(&Intent::route, "first")));
  EXPECT_THAT(to_json(router.route("", {.multi = true})), HasSubstr(R"("intents":[])"));
}

}  // namespace
}  // namespace turnout::routing
