// The rules by which one view overrules another, with made-up predictions and no model.
#include "routing/text/choose.h"

#include <map>

#include "support/support.h"

namespace turnout::routing {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

class Choosing : public testing::Test {
 protected:
  static constexpr std::size_t kFlights = 1;
  static constexpr std::size_t kHotels = 2;
  static constexpr std::size_t kPayments = 3;
  static constexpr const char* kWhole = "(the conversation)";

  static ViewPrediction routed(std::size_t route, float confidence = 0.99F, float in_scope = 0.99F) {
    return {.verdict = Verdict::kRouted,
            .route = route,
            .confidence = confidence,
            .in_scope = in_scope,
            .is_guarded = route == kPayments};
  }

  // The turns are the user's and the assistant's by turns. A text that is not in `known_` is out of scope.
  Choice route(const std::vector<std::string>& turns, CurrentRoute current = {}, bool multi = false) {
    request_ = {};
    for (const std::string& turn : turns)
      request_.messages.push_back({request_.messages.size() % 2 == 0 ? "user" : "assistant", turn});
    return route_request(current, multi);
  }

  Choice route_request(CurrentRoute current, bool multi) {
    plan_.emplace(recipe_, Conversation(request_, recipe_.harness_tags), current, multi);
    read_.clear();
    predictions_.clear();
    for (;;) {
      for (const View& view : plan_->views().subspan(predictions_.size())) {
        read_.emplace_back(view.kind == View::Kind::kConversation ? kWhole : view.text);
        predictions_.push_back(known_[read_.back()]);
      }
      Choice choice = choose(*plan_, predictions_);
      if (choice.is_settled || !plan_->extend()) return choice;
    }
  }

  InputRecipe recipe_{.prefix = {}, .suffix = {}, .tries_ends = true};
  std::map<std::string, ViewPrediction> known_{{"book a flight to Oslo", routed(kFlights)},
                                               {"find a hotel near the station", routed(kHotels)},
                                               {"pay my electricity bill", routed(kPayments)}};
  Request request_;
  std::optional<Plan> plan_;
  std::vector<ViewPrediction> predictions_;
  std::vector<std::string> read_;  // the texts that were classified, in order
};

TEST_F(Choosing, OnlyAPlainTextWithoutContextHasOneView) {
  const Choice choice = route({"book a flight to Oslo"});
  EXPECT_EQ(choice.prediction.route, kFlights);
  EXPECT_EQ(choice.view, 0U);
  EXPECT_TRUE(plan_->has_one_view());

  route({"solve $x^2$ please"});
  EXPECT_FALSE(plan_->has_one_view());
  route({"Is this a scam?\n" + std::string(300, 'x')});
  EXPECT_FALSE(plan_->has_one_view());
  route({"hello", "Hello.", "book a flight to Oslo"});
  EXPECT_FALSE(plan_->has_one_view());
  route({"book a flight to Oslo"}, {true, kHotels});
  EXPECT_FALSE(plan_->has_one_view());
  route({"book a flight to Oslo"}, {}, true);
  EXPECT_FALSE(plan_->has_one_view());
}

TEST_F(Choosing, AnEndOverrulesALongTextThatIsLessFamiliarAndWasNotLearned) {
  const std::string text = "book a flight to Oslo\n" + std::string(300, 'x');
  ViewPrediction& whole = known_[text] = routed(kHotels, 0.9F, 0.6F);
  whole.tokens = 100;
  whole.layers = 6;
  const ViewPrediction chosen = route({text}).prediction;
  EXPECT_EQ(chosen.route, kFlights);
  EXPECT_EQ(chosen.tokens, 100);
  EXPECT_EQ(chosen.layers, 6);

  whole.is_exact_match = true;
  EXPECT_EQ(route({text}).prediction.route, kHotels);
  whole = routed(kHotels, 0.9F, 0.95F);
  EXPECT_EQ(route({text}).prediction.route, kHotels);
}

TEST_F(Choosing, EarlierSubjectsAreReadOnlyUntilOneIsRouted) {
  Choice choice = route({"book a flight to Oslo", "Done.", "find a hotel near the station"});
  EXPECT_EQ(choice.basis, Basis::kLastTurn);
  EXPECT_THAT(read_, ElementsAre("find a hotel near the station"));

  choice = route({"book a flight to Oslo", "Done.", "find a hotel near the station", "Done.",
                  "what is the capital of Peru?", "Lima.", "and in Paris?"});
  EXPECT_EQ(choice.prediction.route, kHotels);
  EXPECT_EQ(choice.basis, Basis::kConversation);
  EXPECT_THAT(read_,
              ElementsAre("and in Paris?", "what is the capital of Peru?", "find a hotel near the station"));
}

TEST_F(Choosing, AnAcceptedOfferComesBeforeTheCurrentRouteAndThatBeforeASubject) {
  known_["find a hotel?"] = routed(kHotels);
  const CurrentRoute current{true, kPayments};
  EXPECT_EQ(route({"book a flight to Oslo", "Shall I find a hotel?", "yes"}, current).prediction.route,
            kHotels);

  const Choice kept = route({"book a flight to Oslo", "Shall I find a hotel?", "no"}, current);
  EXPECT_EQ(kept.prediction.route, kPayments);
  EXPECT_EQ(kept.basis, Basis::kCurrentRoute);
  EXPECT_EQ(kept.view, std::nullopt);
  EXPECT_THAT(read_, ElementsAre("no"));
}

TEST_F(Choosing, AGuardedRouteIsTakenFromContextOnlyIfTheUserGoesAlong) {
  const auto verdict = [&](const char* question, const char* answer, CurrentRoute current) {
    return route({"pay my electricity bill", question, answer}, current).prediction.verdict;
  };
  EXPECT_EQ(verdict("Are you sure?", "yes", {}), Verdict::kRouted);
  EXPECT_EQ(verdict("Anything else?", "yes", {}), Verdict::kAmbiguous);
  EXPECT_EQ(verdict("Are you sure?", "no", {}), Verdict::kAmbiguous);
  EXPECT_EQ(verdict("Which account?", "48213", {true, kPayments, true}), Verdict::kRouted);
  EXPECT_EQ(verdict("Are you sure?", "no", {true, kPayments, true}), Verdict::kAmbiguous);
}

TEST_F(Choosing, AnAnswerOfNoRouteStaysWithTheCurrentOne) {
  const char* answer = "John Smith, High Street, Leeds, West Yorkshire";
  EXPECT_EQ(route({"hello", "What is your address?", answer}, {true, kHotels}).basis, Basis::kCurrentRoute);
  EXPECT_EQ(route({"hello", "Anything else?", answer}, {true, kHotels}).basis, Basis::kLastTurn);
}

TEST_F(Choosing, AToolLoopWithACurrentRouteReadsNothing) {
  request_ = Request(std::vector<Message>{{"user", "book a flight to Oslo"}, {"tool", "42"}});
  EXPECT_EQ(route_request({true, kHotels}, false).prediction.route, kHotels);
  EXPECT_THAT(read_, IsEmpty());
  EXPECT_EQ(route_request({}, false).prediction.route, kFlights);
}

TEST_F(Choosing, ALearnedConversationYieldsOnlyToAClearChangeOfSubject) {
  recipe_.reads_history = true;
  ViewPrediction& whole = known_[kWhole] = routed(kFlights, 0.95F);
  whole.is_like_conversation = true;
  EXPECT_EQ(route({"hello", "Hello.", "and in Paris?"}).prediction.route, kFlights);
  EXPECT_EQ(route({"hello", "Hello.", "find a hotel near the station"}).prediction.route, kHotels);
  whole.is_exact_match = true;
  EXPECT_EQ(route({"hello", "Hello.", "find a hotel near the station"}).prediction.route, kFlights);
}

TEST_F(Choosing, ATurnIsCutWhereItsPartsFitBest) {
  const std::string both = "book a flight to Oslo and find a hotel near the station";
  known_[both] = routed(kFlights, 0.5F);
  EXPECT_THAT(route({both}, {}, true).intents.value(),
              ElementsAre(FieldsAre(kFlights, 0.99F, "book a flight to Oslo"),
                          FieldsAre(kHotels, 0.99F, "find a hotel near the station")));
  for (const View& view : plan_->views()) EXPECT_EQ(view.may_exit_early, view.kind == View::Kind::kLastTurn);

  known_[both] = routed(kFlights);
  EXPECT_THAT(route({both}, {}, true).intents.value(), ElementsAre(FieldsAre(kFlights, 0.99F, both)));
}

TEST_F(Choosing, AJudgesChoiceIsRoutedAndIsTheIntent) {
  known_["Oslo"] = {.verdict = Verdict::kAmbiguous, .route = kFlights, .confidence = 0.5F, .in_scope = 0.9F};
  const Choice open = route({"Oslo"}, {}, true);
  EXPECT_TRUE(open.needs_judge());
  EXPECT_THAT(open.intents.value(), IsEmpty());

  const Choice judged = choose(*plan_, predictions_, JudgeChoice{kHotels, 0.3F});
  EXPECT_EQ(judged.prediction.verdict, Verdict::kRouted);
  EXPECT_EQ(judged.prediction.in_scope, 0.9F);
  EXPECT_THAT(judged.intents.value(), ElementsAre(FieldsAre(kHotels, 0.3F, "Oslo")));
}

}  // namespace
}  // namespace turnout::routing
