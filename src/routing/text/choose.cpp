#include "routing/text/choose.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace turnout::routing {
namespace {

using Predictions = std::span<const ViewPrediction>;

bool is_routed(const ViewPrediction& prediction) {
  return prediction.verdict == Verdict::kRouted;
}

// The places of the plan's views of one kind.
auto views_of(const Plan& plan, View::Kind kind) {
  return std::views::iota(std::size_t{0}, plan.views().size()) |
         std::views::filter([views = plan.views(), kind](std::size_t i) { return views[i].kind == kind; });
}

// A text and its parts.

// An end speaks for a text when it is plainly more like the examples than the whole is.
std::optional<ViewPrediction> overrule_by_end(const ViewPrediction& end, const ViewPrediction& whole) {
  constexpr float kMargin = 0.1F;
  return end.in_scope >= whole.in_scope + kMargin ? std::optional(end) : std::nullopt;
}

// The answer to the text of one view. No part overrules a text that was learned.
Choice choose_for_text(const Plan& plan, Predictions predictions, std::size_t view) {
  const std::span<const View> views = plan.views();
  const ViewPrediction& whole = predictions[view];
  Choice choice{whole, view};
  if (whole.is_exact_match) return choice;
  for (std::size_t i = view + 1; i < views.size() && views[i].is_part(); ++i) {
    std::optional<ViewPrediction> part = overrule_by_end(predictions[i], choice.prediction);
    if (!part) continue;
    // The part names the route, but the answer is still about the whole text.
    part->is_exact_match = false;
    part->similarity = whole.similarity;
    part->tokens = whole.tokens;
    part->truncated = whole.truncated;
    part->layers = std::max(part->layers, choice.prediction.layers);
    choice = {*part, i};
  }
  return choice;
}

// A turn and its context.

// The more a turn's words depend on earlier ones, the more like an example it must be to be read alone.
bool stands_alone(ContextDependence dependence, const ViewPrediction& turn) {
  constexpr float kFamiliar = 0.65F;
  constexpr float kVeryFamiliar = 0.98F;
  constexpr float kMinConfidence = 0.8F;
  if (dependence == ContextDependence::kNone) return true;
  if (dependence > ContextDependence::kStrong) return false;
  const float min_in_scope = dependence == ContextDependence::kSlight ? kFamiliar : kVeryFamiliar;
  return turn.is_exact_match ||
         (is_routed(turn) && turn.in_scope >= min_in_scope && turn.confidence >= kMinConfidence);
}

// The answer to a view of the context, in place of an earlier choice.
Choice from_context(Choice context, const Choice& earlier) {
  context.basis = Basis::kConversation;
  context.prediction.layers = std::max(context.prediction.layers, earlier.prediction.layers);
  return context;
}

// A router that was trained on conversations reads one that is like them as a whole, unless its last turn
// changes the subject.
Choice weigh_conversation(const Plan& plan, const Choice& turn, const Choice& conversation) {
  constexpr float kSure = 0.9F;
  constexpr float kCertain = 0.998F;
  const ViewPrediction& alone = turn.prediction;
  const ViewPrediction& whole = conversation.prediction;
  Choice taken = from_context(conversation, turn);
  if (whole.is_exact_match) return taken;
  if (!whole.is_like_conversation) return turn;

  // Such a router may never have seen a turn alone, so the turn yields to a whole that is beyond doubt.
  const bool is_certain = std::min(whole.in_scope, whole.confidence) >= kCertain;
  const bool changes_subject = !is_certain && turn.is_settled && is_routed(alone) &&
                               (alone.confidence >= kSure || alone.confidence > whole.confidence);
  const bool is_for_current_route =
      plan.dependence() == ContextDependence::kValue && plan.current_route().is_given;
  if (whole.verdict != Verdict::kOutOfScope && !changes_subject && !is_for_current_route) return taken;
  // If nothing else is found either, the whole has better candidates than a turn that is out of scope.
  taken.is_settled = turn.is_settled;
  return alone.verdict == Verdict::kOutOfScope ? taken : turn;
}

// The first of the views of that kind that finds a route settles an open choice, even if the call excludes
// that route. A guarded route acts on something, so it is taken only if the user has confirmed that very
// text.
Choice fall_back_on(View::Kind kind, const Plan& plan, Predictions predictions, const Choice& choice) {
  if (choice.is_settled) return choice;
  for (const std::size_t view : views_of(plan, kind)) {
    Choice context = choose_for_text(plan, predictions, view);
    ViewPrediction& found = context.prediction;
    if (!is_routed(found) && !found.is_excluded) continue;
    if (is_routed(found) && found.is_guarded && !plan.views()[view].is_confirmed)
      found.verdict = Verdict::kAmbiguous;
    return from_context(context, choice);
  }
  return choice;
}

// The current route takes a choice that is still open. It also takes an answer to the assistant's question,
// such as a name and an address, which has words enough to stand alone but belongs to no route.
Choice weigh_current_route(const Plan& plan, const Choice& choice) {
  const CurrentRoute& current = plan.current_route();
  if (!current.route) return choice;
  const ViewPrediction& turn = choice.prediction;
  const bool is_an_answer = choice.basis == Basis::kLastTurn && turn.verdict == Verdict::kOutOfScope &&
                            !turn.is_excluded && !turn.is_exact_match && gives_a_detail(plan.conversation());
  if (choice.is_settled && !is_an_answer) return choice;

  Choice kept = choose_current_route(*current.route);
  kept.prediction.tokens = turn.tokens;
  kept.prediction.layers = turn.layers;
  const bool goes_along =
      plan.dependence() == ContextDependence::kValue || plan.dependence() == ContextDependence::kApproval;
  if (current.is_guarded && !goes_along) kept.prediction.verdict = Verdict::kAmbiguous;
  return kept;
}

Choice choose_route(const Plan& plan, Predictions predictions) {
  if (plan.stays_in_tool_loop()) return choose_current_route(*plan.current_route().route);
  Choice choice = choose_for_text(plan, predictions, 0);
  choice.is_settled = stands_alone(plan.dependence(), choice.prediction);
  for (const std::size_t view : views_of(plan, View::Kind::kConversation))
    choice = weigh_conversation(plan, choice, {predictions[view], view});
  // An offer comes before the current route, so the choice stays open until the offer has been read.
  if (!choice.is_settled && plan.has_offer_next()) return choice;
  choice = fall_back_on(View::Kind::kOffer, plan, predictions, choice);
  choice = weigh_current_route(plan, choice);
  return fall_back_on(View::Kind::kSubject, plan, predictions, choice);
}

// Several intents in one turn.

struct ClauseRun {
  const View* view;
  ViewPrediction prediction;
};

// The runs that cover the text with the best mean fit over its bytes, less a cost for each run.
std::vector<const ClauseRun*> best_cut(std::span<const ClauseRun> runs) {
  constexpr float kCostOfRun = 0.05F;
  const std::size_t clauses = runs.empty() ? 0 : runs.back().view->clauses_end;
  std::vector<float> bytes(clauses + 1);  // before each clause, without what joins them
  for (const auto& [view, prediction] : runs) {
    if (view->clauses_end == view->clauses_begin + 1)
      bytes[view->clauses_end] = bytes[view->clauses_begin] + static_cast<float>(view->text.size());
  }
  std::vector<float> best(clauses + 1, std::numeric_limits<float>::lowest());
  std::vector<const ClauseRun*> last(clauses + 1);
  best[0] = 0;
  for (const ClauseRun& run : runs) {
    const std::size_t begin = run.view->clauses_begin;
    const std::size_t end = run.view->clauses_end;
    const ViewPrediction& found = run.prediction;
    const float fit = found.similarity ? std::max(*found.similarity, 0.F) : found.in_scope * found.confidence;
    const float total = best[begin] + fit * (bytes[end] - bytes[begin]) / bytes[clauses] - kCostOfRun;
    if (last[end] != nullptr && total <= best[end]) continue;
    best[end] = total;
    last[end] = &run;
  }

  std::vector<const ClauseRun*> cut;
  for (std::size_t end = clauses; end > 0; end = last[end]->view->clauses_begin)
    cut.insert(cut.begin(), last[end]);
  return cut;
}

// Each route that a part of the turn asks for, once. A turn that is not cut has the one that was `chosen`.
std::vector<ChosenIntent> choose_intents(const Plan& plan, Predictions predictions,
                                         const ViewPrediction& chosen) {
  std::vector<ClauseRun> runs;
  for (const std::size_t view : views_of(plan, View::Kind::kClauses))
    runs.push_back({&plan.views()[view], choose_for_text(plan, predictions, view).prediction});
  const std::vector<const ClauseRun*> cut = best_cut(runs);

  std::vector<ChosenIntent> intents;
  for (const ClauseRun* run : cut) {
    if (cut.size() == 1 || !is_routed(run->prediction)) continue;
    const ChosenIntent intent{run->prediction.route, run->prediction.confidence, run->view->text,
                              run->prediction.certainty};
    const auto known = std::ranges::find(intents, intent.route, &ChosenIntent::route);
    if (known == intents.end()) {
      intents.push_back(intent);
    } else if (intent.confidence > known->confidence) {
      *known = intent;
    }
  }
  if (intents.empty() && is_routed(chosen))
    intents.push_back({chosen.route, chosen.confidence, plan.conversation().last(), chosen.certainty});
  return intents;
}

}  // namespace

Choice choose(const Plan& plan, Predictions predictions, std::optional<JudgeChoice> judged) {
  Choice choice = choose_route(plan, predictions);
  if (judged) {
    choice.prediction.verdict = Verdict::kRouted;
    choice.prediction.route = judged->route;
    choice.prediction.certainty *= judged->confidence / choice.prediction.confidence;
    choice.prediction.confidence = judged->confidence;
  }
  if (plan.is_multi()) choice.intents = choose_intents(plan, predictions, choice.prediction);
  return choice;
}

Choice choose_current_route(std::size_t route) {
  return {.prediction =
              {.verdict = Verdict::kRouted, .route = route, .confidence = 1, .in_scope = 1, .certainty = 1},
          .basis = Basis::kCurrentRoute};
}

}  // namespace turnout::routing
