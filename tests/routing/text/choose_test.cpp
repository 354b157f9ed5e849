// The rules by which one view overrules another, with made-up predictions and no model.
#include "routing/text/choose.h"

#include <array>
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
  static constexpr const char* kFly = "book a flight to Oslo";
  static constexpr const char* kStay = "find a hotel near the station";
  static constexpr const char* kPay = "pay my electricity bill";
  static constexpr CurrentRoute kWithFlights{true, kFlights};
  static constexpr CurrentRoute kWithPayments{true, kPayments, true};

  static ViewPrediction routed(std::size_t route, float confidence = 0.99F, float in_scope = 0.99F) {
    return {.verdict = Verdict::kRouted,
            .route = route,
            .confidence = confidence,
            .in_scope = in_scope,
            .certainty = confidence * in_scope,
            .is_guarded = route == kPayments};
  }
  static ViewPrediction declining(std::size_t route) {
    return {.route = route,
            .confidence = 0.99F,
            .in_scope = 0.99F,
            .is_guarded = route == kPayments,
            .declined = route};
  }
  // The same from a classifier that would have routed the text, but for its negation.
  static ViewPrediction seeming_to_decline(std::size_t route) {
    ViewPrediction prediction = declining(route);
    prediction.as_request = AsRequest{Verdict::kRouted, 0.9F, Doubt::kOtherRoute};
    return prediction;
  }
  static ViewPrediction near_miss(std::size_t route) {
    ViewPrediction prediction = routed(route);
    prediction.verdict = Verdict::kAmbiguous;
    prediction.certainty = 0.3F;
    return prediction;
  }

  static std::string outcome_of(const Choice& choice) {
    constexpr std::array kNames{"", "flights", "hotels", "payments"};
    const ViewPrediction& chosen = choice.prediction;
    if (chosen.declined) {
      EXPECT_EQ(chosen.verdict, Verdict::kOutOfScope);
      EXPECT_EQ(chosen.certainty, 0);
      return std::string("declined ") + kNames.at(*chosen.declined);
    }
    if (chosen.verdict == Verdict::kOutOfScope) return "none";
    return std::string(chosen.verdict == Verdict::kRouted ? "" : "unsure of ") + kNames.at(chosen.route);
  }
  std::string outcome(const std::vector<std::string>& turns, CurrentRoute current = {}) {
    return outcome_of(route(turns, current));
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
      if (!choice.need || !plan_->extend(*choice.need)) return choice;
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

  known_["find a hotel near the station and in Paris?"] = routed(kHotels);
  choice = route({"book a flight to Oslo", "Done.", "find a hotel near the station", "Done.",
                  "what is the capital of Peru?", "Lima.", "and in Paris?"});
  EXPECT_EQ(choice.prediction.route, kHotels);
  EXPECT_EQ(choice.basis, Basis::kConversation);
  EXPECT_THAT(read_, ElementsAre("and in Paris?", "what is the capital of Peru?", kStay,
                                 "find a hotel near the station and in Paris?"));
}

TEST_F(Choosing, AShortTurnGoesOnWithASubjectOnlyIfTheTwoTogetherKeepItsRoute) {
  EXPECT_EQ(outcome({kFly, "Done.", "knit scarves"}), "none");
  known_["book a flight to Oslo knit scarves"] = near_miss(kFlights);
  EXPECT_EQ(outcome({kFly, "Done.", "knit scarves"}), "none");
  known_["book a flight to Oslo is it refundable?"] = routed(kFlights);
  EXPECT_EQ(outcome({kFly, "Done.", "is it refundable?"}), "flights");
}

TEST_F(Choosing, AShortAnswerLeavesItsSubjectOnlyIfItIsCertain) {
  known_["the Hilton"] = routed(kHotels, 0.99F, 0.7F);
  EXPECT_EQ(outcome({kFly, "Where to?", "the Hilton"}), "flights");
  known_["the Hilton"] = routed(kHotels);
  EXPECT_EQ(outcome({kFly, "Where to?", "the Hilton"}), "hotels");
}

TEST_F(Choosing, AYesToAPlanGoesWhereThePlanDoes) {
  for (const char* plan : {"Plan:\n1. Compare hotels.\n2. Reserve one.\nShall I go ahead?",
                           "- compare hotels\n- reserve one\n\nDoes this plan look good?",
                           "1) Compare hotels\n2) Reserve one"}) {
    EXPECT_EQ(outcome({kFly, plan, "yes"}), "flights") << plan;
    known_[plan] = routed(kHotels);
    EXPECT_EQ(outcome({kFly, plan, "yes"}), "hotels") << plan;
  }
  const char* warning = "You would lose:\n- your hotel\n- your points\nAre you sure?";
  known_[warning] = routed(kHotels);
  EXPECT_EQ(outcome({kPay, warning, "yes"}), "payments");
}

TEST_F(Choosing, AnAcceptedOfferComesBeforeTheCurrentRouteAndThatBeforeASubject) {
  known_["Shall I find a hotel?"] = routed(kHotels);
  const CurrentRoute current{true, kPayments};
  EXPECT_EQ(route({"book a flight to Oslo", "Shall I find a hotel?", "yes"}, current).prediction.route,
            kHotels);

  const Choice kept = route({"book a flight to Oslo", "Shall I find a hotel?", "no"}, current);
  EXPECT_EQ(kept.prediction.route, kPayments);
  EXPECT_EQ(kept.basis, Basis::kCurrentRoute);
  EXPECT_EQ(kept.view, std::nullopt);
  EXPECT_THAT(read_, ElementsAre("no", "Shall I find a hotel?", kFly));
}

TEST_F(Choosing, AGuardedRouteIsTakenFromContextOnlyIfTheUserGoesAlong) {
  const auto verdict = [&](const char* question, const char* answer, CurrentRoute current) {
    return route({"pay my electricity bill", question, answer}, current).prediction.verdict;
  };
  EXPECT_EQ(verdict("Are you sure?", "yes", {}), Verdict::kRouted);
  EXPECT_EQ(verdict("Anything else?", "yes", {}), Verdict::kAmbiguous);
  EXPECT_EQ(verdict("Which account?", "48213", {true, kPayments, true}), Verdict::kRouted);
  EXPECT_EQ(verdict("Are you sure?", "yes", kWithPayments), Verdict::kRouted);
  for (const char* answer : {".", "\U0001F44E", "hmm", "yes, keep it"}) {
    EXPECT_EQ(verdict("Are you sure?", answer, {}), Verdict::kAmbiguous) << answer;
    EXPECT_EQ(verdict("Are you sure?", answer, kWithPayments), Verdict::kAmbiguous) << answer;
  }
}

TEST_F(Choosing, AnAnswerOfNoRouteStaysWithTheCurrentOne) {
  const char* answer = "John Smith, High Street, Leeds, West Yorkshire";
  EXPECT_EQ(route({"hello", "What is your address?", answer}, {true, kHotels}).basis, Basis::kCurrentRoute);
  EXPECT_EQ(route({"hello", "Anything else?", answer}, {true, kHotels}).basis, Basis::kLastTurn);
  known_[answer] = near_miss(kFlights);
  EXPECT_EQ(outcome({"hello", "What is your address?", answer}, {true, kHotels}), "hotels");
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

TEST_F(Choosing, AnUncertainWholeIsRoutedOnlyIfItsPartsAgree) {
  recipe_.reads_history = true;
  known_[kWhole] = near_miss(kFlights);
  known_[kWhole].is_like_conversation = true;
  EXPECT_EQ(outcome({kFly, "Shall I go ahead?", "yes"}), "flights");
  EXPECT_EQ(outcome({kStay, "Shall I go ahead?", "yes"}), "unsure of flights");
}

TEST_F(Choosing, ATurnIsCutWhereItsPartsFitBest) {
  const std::string both = "book a flight to Oslo and find a hotel near the station";
  known_[both] = routed(kFlights, 0.5F);
  EXPECT_THAT(route({both}, {}, true).intents.value(),
              ElementsAre(FieldsAre(kFlights, 0.99F, "book a flight to Oslo", testing::_),
                          FieldsAre(kHotels, 0.99F, "find a hotel near the station", testing::_)));
  for (const View& view : plan_->views()) EXPECT_EQ(view.may_exit_early, view.kind == View::Kind::kLastTurn);

  known_[both] = routed(kFlights);
  EXPECT_THAT(route({both}, {}, true).intents.value(),
              ElementsAre(FieldsAre(kFlights, 0.99F, both, testing::_)));
}

TEST_F(Choosing, ATurnThatDeclinesDoesNotFallBackOnThatRoute) {
  for (const char* turn : {"no, don't fly", "I don't want a flight to Oslo after all, sorry"}) {
    known_[turn] = declining(kFlights);
    for (const char* said : {"Are you sure?", "Which day?", "Done."}) {
      EXPECT_EQ(outcome({kFly, said, turn}), "declined flights") << said << turn;
      EXPECT_EQ(outcome({kFly, said, turn}, kWithFlights), "declined flights") << said << turn;
    }
  }
  EXPECT_EQ(outcome({kStay, "Which day?", "no, don't fly"}, {true, kHotels}), "hotels");
}

TEST_F(Choosing, APlainNoDeclinesWhatWasProposedAndNothingElse) {
  known_["Shall I book the flight?"] = routed(kFlights);
  known_["no"] = declining(kFlights);
  known_["Book it?"] = {.route = kFlights, .in_scope = 0.3F};
  known_["Do you have a flight number?"] = routed(kFlights);
  known_["Would you like a window seat?"] = near_miss(kFlights);
  for (const CurrentRoute& current : {CurrentRoute(), kWithFlights}) {
    for (const char* said : {"Are you sure?", "Shall I go ahead?", "Shall I book the flight?", "Book it?"}) {
      EXPECT_EQ(outcome({kFly, said, "no thanks"}, current), "declined flights") << said;
      EXPECT_EQ(outcome({kFly, said, "no, the other one"}, current), "unsure of flights") << said;
    }
    for (const char* said :
         {"Is that correct?", "Do you have a flight number?", "Would you like a window seat?"})
      EXPECT_EQ(outcome({kFly, said, "no"}, current), "flights") << said;
  }
  EXPECT_EQ(outcome({kStay, "Shall I book the flight?", "no"}), "hotels");
  EXPECT_EQ(outcome({"hello", "Shall I book the flight?", "no"}), "declined flights");
  EXPECT_EQ(outcome({"hello", "Are you sure?", "no"}, kWithPayments), "declined payments");
  EXPECT_EQ(outcome({kPay, "Are you sure?", "no, keep it"}), "declined payments");
}

TEST_F(Choosing, AnUnclearReplyToAnOfferIsNotGuessedAt) {
  known_["Shall I find a hotel?"] = routed(kHotels);
  EXPECT_EQ(outcome({kFly, "Shall I find a hotel?", "afraid so"}), "unsure of hotels");
  EXPECT_EQ(outcome({kFly, "Shall I go ahead?", "hold off for now"}), "unsure of flights");
  EXPECT_EQ(outcome({kFly, "Shall I find a hotel?", "afraid so"}, kWithFlights), "flights");
}

TEST_F(Choosing, AnEarlierDeclineHoldsUntilTheUserAsksAgain) {
  known_["no, don't fly"] = declining(kFlights);
  known_["Shall I book the flight?"] = routed(kFlights);
  for (const CurrentRoute& current : {CurrentRoute(), kWithFlights}) {
    for (const char* last : {"yes", "thanks"}) {
      EXPECT_EQ(outcome({kFly, "When?", "no, don't fly", "OK.", last}, current), "declined flights");
      EXPECT_EQ(outcome({kFly, "Are you sure?", "no", "Anything else?", last}, current), "declined flights");
      EXPECT_EQ(outcome({kFly, "Shall I book the flight?", "no", "OK.", last}, current), "declined flights");
      EXPECT_EQ(outcome({"no, don't fly", "OK.", kFly, "Done.", last}, current), "flights");
    }
    EXPECT_EQ(outcome({kFly, "Shall I book the flight?", "no", "Which day suits you?", "Friday"}, current),
              "flights");
  }
  EXPECT_EQ(outcome({"no, don't fly", "OK.", "knit scarves"}), "none");
}

TEST_F(Choosing, AYesToAnAlternativeIsNoYesToTheRequest) {
  const char* keep = "Shall I keep the money instead?";
  for (const CurrentRoute& current : {CurrentRoute(), kWithPayments}) {
    for (const ViewPrediction& seen : {routed(kPayments), near_miss(kPayments), ViewPrediction()}) {
      known_[keep] = seen;
      EXPECT_EQ(outcome({kPay, keep, "yes"}, current), "unsure of payments");
      EXPECT_EQ(route({kPay, keep, "yes"}, current).prediction.certainty, 0);
    }
    known_[keep] = declining(kPayments);
    EXPECT_EQ(outcome({kPay, keep, "yes"}, current), "declined payments");
  }
  known_["Shall I keep the money?"] = routed(kPayments, 0.99F, 0.9F);
  known_["Shall I pay the bill?"] = routed(kPayments);
  EXPECT_EQ(outcome({kPay, "Shall I keep the money?", "yes"}), "unsure of payments");
  EXPECT_EQ(outcome({kPay, "Shall I pay the bill?", "yes"}), "payments");

  known_["Would you like a train instead of the flight?"] = routed(kFlights);
  EXPECT_EQ(outcome({kFly, "Would you like a train instead of the flight?", "yes"}), "unsure of flights");
  known_["Shall I book the 9:00 flight instead?"] = routed(kFlights);
  for (const CurrentRoute& current : {CurrentRoute(), kWithFlights}) {
    EXPECT_EQ(outcome({kFly, "Shall I book the 9:00 flight instead?", "yes"}, current), "flights");
    EXPECT_EQ(outcome({kFly, "Shall I book the 9:00 flight instead?", "no"}, current), "flights");
    EXPECT_EQ(outcome({kFly, "Would you rather stay home?", "yes"}, current), "unsure of flights");
    EXPECT_EQ(outcome({kFly, "Would you rather stay home?", "yes", "OK.", "thanks"}, current),
              "unsure of flights");
  }
}

TEST_F(Choosing, ALearnedConversationIsNotRoutedToWhatItsUserDeclines) {
  recipe_.reads_history = true;
  known_["I don't want a flight to Oslo after all"] = declining(kFlights);
  ViewPrediction& whole = known_[kWhole] = routed(kFlights, 1, 1);
  whole.is_like_conversation = true;
  EXPECT_EQ(outcome({kFly, "Done.", "I don't want a flight to Oslo after all"}), "declined flights");
  EXPECT_EQ(outcome({kFly, "Are you sure?", "no"}), "declined flights");
  EXPECT_EQ(outcome({kFly, "Are you sure?", "no", "OK.", "thanks"}), "declined flights");
  // The router may have learned where a no goes.
  whole.route = kHotels;
  EXPECT_EQ(outcome({kFly, "Are you sure?", "no"}), "hotels");
  whole.route = kPayments;
  whole.is_guarded = true;
  EXPECT_EQ(outcome({"hello", "Shall I keep the money instead?", "yes"}), "none");
}

TEST_F(Choosing, NeitherALongTextNorItsEndOverrulesTheOthersDecline) {
  const std::string filler(3000, 'x');
  const std::string asking = std::string(kFly) + "\n" + filler;
  known_[asking] = declining(kFlights);
  known_[asking].in_scope = 0.6F;
  EXPECT_EQ(outcome({asking}), "declined flights");
  known_[asking].route = *(known_[asking].declined = kHotels);
  EXPECT_EQ(outcome({asking}), "flights");

  const std::string refusing = filler + "\ndon't book the flight";
  known_["don't book the flight"] = declining(kFlights);
  known_[refusing] = routed(kFlights, 0.99F, 0.95F);
  EXPECT_EQ(outcome({refusing}), "declined flights");
  known_[refusing] = routed(kHotels, 0.99F, 0.6F);
  EXPECT_EQ(outcome({refusing}), "hotels");
  known_[refusing] = routed(kFlights);
  known_["don't book the flight"].in_scope = 0.6F;
  EXPECT_EQ(outcome({refusing}), "flights");

  const std::string paying = std::string(kPay) + "\n" + filler;
  known_[paying] = near_miss(kPayments);
  known_[paying].in_scope = 0.6F;
  EXPECT_EQ(outcome({paying}), "unsure of payments");
}

TEST_F(Choosing, ATextThatDeclinesOneThingGoesToWhatItAsksFor) {
  const std::string both = std::string("don't fly, ") + kStay;
  known_["don't fly"] = declining(kFlights);
  for (const std::size_t seen_as : {kFlights, kHotels}) {
    known_[both] = declining(seen_as);
    EXPECT_EQ(outcome({both}), "hotels");
    // The second clause is read again as the task, if the whole seems to have the declined route.
    EXPECT_EQ(read_.size(), seen_as == kFlights ? 4U : 3U);
    EXPECT_THAT(std::span(read_).first(3), ElementsAre(both, "don't fly", kStay));
    EXPECT_EQ(outcome({both, "Which station?", "48213"}, {true, kHotels}), "hotels");
  }
  for (const ViewPrediction& whole : {declining(kFlights), routed(kFlights)}) {
    known_[both] = whole;
    const Choice choice = route({both}, {}, true);
    EXPECT_EQ(outcome_of(choice), "hotels");
    EXPECT_THAT(choice.intents.value(), ElementsAre(FieldsAre(kHotels, 0.99F, kStay, testing::_)));
  }
}

TEST_F(Choosing, AClauseDoesNotEscapeADeclineThatReachesIt) {
  const std::string reaching = std::string("don't go and ") + kFly;
  const std::string guarded = std::string("don't fly and ") + kPay;
  known_["don't fly"] = known_[reaching] = known_[guarded] = declining(kFlights);
  for (const std::string& text : {reaching, guarded}) {
    EXPECT_EQ(outcome({text}), "declined flights") << text;
    EXPECT_THAT(route({text}, {}, true).intents.value(), IsEmpty()) << text;
  }
}

TEST_F(Choosing, AJudgeIsNotAskedWhereItCouldChooseWhatWasDeclined) {
  known_["don't fly"] = declining(kFlights);
  known_["the Hilton"] = near_miss(kHotels);
  EXPECT_FALSE(route({"don't fly"}).needs_judge());
  EXPECT_FALSE(route({"don't fly", "OK.", "the Hilton"}).needs_judge());
  EXPECT_TRUE(route({"hello", "OK.", "the Hilton"}).needs_judge());
}

TEST_F(Choosing, NoJudgeHearsOfARouteThatTheUserMayNotWant) {
  EXPECT_EQ(outcome({kFly, "Shall I keep it instead?", "yes"}), "unsure of flights");
  EXPECT_FALSE(route({kFly, "Shall I keep it instead?", "yes"}).needs_judge());
}

TEST_F(Choosing, OnlyARealYesConfirmsAGuardedRoute) {
  for (const char* yes : {"yes", "ok", "sounds good", "I am sure", "yes, that is fine"})
    EXPECT_EQ(outcome({kPay, "Are you sure? This cannot be undone.", yes}), "payments") << yes;
  for (const char* other : {"it is fine as it is", "I'm good, thanks", "I'm ok without", "all good", "2",
                            "that's okay", "sure?"}) {
    EXPECT_EQ(outcome({kPay, "Are you sure?", other}), "unsure of payments") << other;
    EXPECT_EQ(outcome({kPay, "Are you sure?", other}, kWithPayments), "unsure of payments") << other;
  }
}

TEST_F(Choosing, ADigitFromAMenuKeepsNoGuardedRoute) {
  const char* const menu = "Reply 1 to pay or 2 to wait.";
  EXPECT_EQ(outcome({kPay, menu, "2"}, kWithPayments), "unsure of payments");
  EXPECT_EQ(outcome({kFly, "How many seats?", "2"}), "flights");
}

TEST_F(Choosing, ARequestCanBeTakenBack) {
  for (const char* turn : {"never mind", "oh, forget it", "I changed my mind"}) {
    EXPECT_EQ(outcome({kFly, "Which day?", turn}), "declined flights") << turn;
    EXPECT_EQ(outcome({kFly, "Which day?", turn}, kWithFlights), "declined flights") << turn;
  }
  const std::string retracted = std::string(kPay) + ". Actually, scratch that.";
  known_[retracted] = routed(kPayments);
  EXPECT_EQ(outcome({retracted}), "declined payments");
  EXPECT_THAT(route({retracted}, {}, true).intents.value(), IsEmpty());
  for (const char* request : {"book a flight, don't forget it", "book a flight, I changed my mind"}) {
    known_[request] = routed(kFlights);
    EXPECT_EQ(outcome({request}), "flights") << request;
  }
}

TEST_F(Choosing, ANoWithAReasonIsNotRoutedToTheOffer) {
  known_["Shall I book a flight?"] = known_["no, I have a flight"] = routed(kFlights);
  EXPECT_EQ(outcome({"hello", "Shall I book a flight?", "no, I have a flight"}), "unsure of flights");
  known_["no, a hotel"] = routed(kHotels);
  EXPECT_EQ(outcome({"hello", "Shall I book a flight?", "no, a hotel"}), "hotels");
}

TEST_F(Choosing, AYesMayBeToWhatFollowsTheQuestion) {
  for (const char* said :
       {"Are you sure? We can give you a free month.", "Are you sure? Wait a week instead."})
    EXPECT_EQ(outcome({kPay, said, "sounds good"}), "unsure of payments") << said;
}

TEST_F(Choosing, AQuestionThatRepeatsTheRequestAsksToConfirmIt) {
  EXPECT_EQ(outcome({kPay, "Are you sure you want to pay your electricity bill?", "yes"}), "payments");
  EXPECT_EQ(outcome({kPay, "Do you want to dispute your electricity bill?", "yes"}), "unsure of payments");
  EXPECT_EQ(outcome({kFly, "Would you like to keep your old flight?", "yes"}), "unsure of flights");
}

TEST_F(Choosing, AnAlternativeMustBeVeryFamiliarToBeRouted) {
  const char* const offer = "Shall I book the train instead?";
  known_[offer] = routed(kFlights, 0.99F, 0.9F);
  EXPECT_EQ(outcome({kFly, offer, "yes"}), "unsure of flights");
  known_[offer] = routed(kFlights);
  EXPECT_EQ(outcome({kFly, offer, "yes"}), "flights");
}

TEST_F(Choosing, AClauseCanDeclineWhatTheWholeSeemsToAskFor) {
  known_["my trip is off. I don't want a flight"] = routed(kFlights);
  known_["I don't want a flight"] = declining(kFlights);
  EXPECT_EQ(outcome({"my trip is off. I don't want a flight"}), "declined flights");
}

TEST_F(Choosing, ARequestWithAConditionStillAsksForItsRoute) {
  known_["don't use the red-eye"] = declining(kFlights);
  known_["don't use the red-eye"].in_scope = 0.8F;
  ViewPrediction doubted = near_miss(kFlights);
  doubted.as_request = seeming_to_decline(kFlights).as_request;
  for (const char* text :
       {"book a flight to Oslo without a layover", "book a flight to Oslo, but don't use the red-eye",
        "don't use the red-eye. book a flight to Oslo"}) {
    for (const ViewPrediction& whole : {seeming_to_decline(kFlights), doubted, routed(kFlights, 1, 0.9F)}) {
      known_[text] = whole;
      EXPECT_EQ(outcome({text}), "flights") << text;
      EXPECT_FLOAT_EQ(route({text}).prediction.certainty, 0.9F) << text;
      EXPECT_EQ(outcome({text, "Which day?", "12"}), "flights") << text;
      EXPECT_THAT(route({text}, {}, true).intents.value(),
                  ElementsAre(testing::Field(&ChosenIntent::route, kFlights)));
    }
  }
}

TEST_F(Choosing, ATaskOverrulesADeclineOnlyIfItHasTheRouteItself) {
  for (const char* text :
       {"knit a scarf, don't use the red-eye", "book a flight to Oslo, don't go. Never mind"}) {
    known_[text] = seeming_to_decline(kFlights);
    EXPECT_EQ(outcome({text}), "declined flights") << text;
  }
  const char* const replaced = "I don't want a flight, book a train";
  known_[replaced] = known_["I don't want a flight"] = seeming_to_decline(kFlights);
  known_["book a train"] = routed(kFlights, 0.99F, 0.7F);
  EXPECT_EQ(outcome({replaced}), "declined flights");

  const char* const learned = "book a flight to Oslo without a layover";
  known_[learned] = seeming_to_decline(kFlights);
  known_[learned].is_exact_match = true;
  EXPECT_EQ(outcome({learned}), "declined flights");
}

TEST_F(Choosing, AConditionOpensNoWayToAGuardedRoute) {
  const std::string paying = std::string(kPay) + " without the late fee";
  known_[paying] = seeming_to_decline(kPayments);
  EXPECT_EQ(outcome({paying}), "declined payments");

  const std::string both =
      std::string("book a direct flight to Oslo tonight, don't use the red-eye and ") + kPay;
  known_["book a direct flight to Oslo tonight"] = routed(kFlights);
  known_["don't use the red-eye"] = declining(kFlights);
  known_[both] = seeming_to_decline(kFlights);
  EXPECT_THAT(route({both}, {}, true).intents.value(),
              ElementsAre(testing::Field(&ChosenIntent::route, kFlights)));
}

TEST_F(Choosing, APlainRequestDeclinesNothingUnlessItWasLearnedSo) {
  const char* const plain = "find me the earliest flight to Oslo. Be picky about the seats";
  known_[plain] = known_["Be picky about the seats"] = seeming_to_decline(kFlights);
  EXPECT_EQ(outcome({plain}), "flights");
  EXPECT_FLOAT_EQ(route({plain}).prediction.certainty, 0.9F);
  EXPECT_THAT(read_, ElementsAre(plain));
  EXPECT_EQ(outcome({plain, "Which day?", "12"}), "flights");
  EXPECT_THAT(route({plain}, {}, true).intents.value(),
              ElementsAre(testing::Field(&ChosenIntent::route, kFlights)));

  known_[plain].is_exact_match = true;
  EXPECT_EQ(outcome({plain}), "declined flights");

  const char* const refusal = "I have changed my mind about the earliest flight to Oslo";
  known_[refusal] = seeming_to_decline(kFlights);
  EXPECT_EQ(outcome({refusal}), "declined flights");
}

TEST_F(Choosing, PlainWordsOpenNoWayToAGuardedRoute) {
  const char* const paying = "paying the electricity bill this month is the last thing I want";
  known_[paying] = seeming_to_decline(kPayments);
  EXPECT_EQ(outcome({paying}), "declined payments");

  const std::string both = std::string("a flight to Oslo is out of the question. ") + kPay;
  known_[both] = known_["a flight to Oslo is out of the question"] = seeming_to_decline(kFlights);
  EXPECT_THAT(route({both}, {}, true).intents.value(), IsEmpty());
}

TEST_F(Choosing, ARequestAfterABareNoIsNotDeclined) {
  known_["no thanks, pay my electricity bill"] = declining(kPayments);
  EXPECT_EQ(outcome({"no thanks, pay my electricity bill"}), "payments");
  known_["don't, pay my electricity bill"] = declining(kPayments);
  EXPECT_EQ(outcome({"don't, pay my electricity bill"}), "declined payments");
}

TEST_F(Choosing, AJudgesChoiceIsRoutedAndIsTheIntent) {
  known_["Oslo"] = near_miss(kFlights);
  const Choice open = route({"Oslo"}, {}, true);
  EXPECT_TRUE(open.needs_judge());
  EXPECT_THAT(open.intents.value(), IsEmpty());

  const Choice judged = choose(*plan_, predictions_, JudgeChoice{kHotels, 0.3F});
  EXPECT_EQ(judged.prediction.verdict, Verdict::kRouted);
  EXPECT_EQ(judged.prediction.in_scope, 0.99F);
  EXPECT_THAT(judged.intents.value(), ElementsAre(FieldsAre(kHotels, 0.3F, "Oslo", testing::_)));
}

}  // namespace
}  // namespace turnout::routing
