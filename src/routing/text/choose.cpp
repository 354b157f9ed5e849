#include "routing/text/choose.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>

namespace turnout::routing {
namespace {

using Predictions = std::span<const ViewPrediction>;
using Choices = std::vector<Choice>;

// Below this in_scope, a text is too vague to say which route it declines.
constexpr float kInScope = 0.5F;

bool is_routed(const ViewPrediction& prediction) {
  return prediction.verdict == Verdict::kRouted;
}

// The places of the plan's views of one kind. Of those that are made from another view, only from `source`.
auto views_of(const Plan& plan, View::Kind kind, std::size_t source = 0) {
  return std::views::iota(std::size_t{0}, plan.views().size()) |
         std::views::filter([views = plan.views(), kind, source](std::size_t i) {
           return views[i].kind == kind && views[i].source == source;
         });
}

// Routes that are not wanted.

// The choice, now that the user has said no to its route.
Choice as_declined(Choice choice) {
  ViewPrediction& prediction = choice.prediction;
  if (!prediction.declined) prediction.declined = prediction.route;
  prediction.verdict = Verdict::kOutOfScope;
  prediction.certainty = 0;
  return choice;
}

// The choice, now that the user may not want its route. The classifier's certainty knows nothing of that.
Choice as_withheld(Choice choice) {
  choice.prediction.verdict = Verdict::kAmbiguous;
  choice.prediction.certainty = 0;
  return choice;
}

// The first of the declined or withheld choices that is about a route, if any.
const Choice* objection_to(std::size_t route, const Choices& objections) {
  const auto found = std::ranges::find(objections, route, [](const Choice& objection) {
    return objection.prediction.declined.value_or(objection.prediction.route);
  });
  return found == objections.end() ? nullptr : &*found;
}

// Whether a part of a text may be routed beside the text's declines. A guarded route may not, since a "don't"
// can reach further than its own clause.
bool is_still_wanted(const ViewPrediction& part, const Choices& declines) {
  return is_routed(part) &&
         (declines.empty() || (!part.is_guarded && objection_to(part.route, declines) == nullptr));
}

// A text and its parts.

bool is_within(std::string_view part, std::string_view text) {
  return part.size() < text.size() && std::greater_equal()(part.data(), text.data()) &&
         std::less_equal()(part.data() + part.size(), text.data() + text.size());
}

float likeness_of(const ViewPrediction& prediction) {
  return prediction.similarity.value_or(prediction.in_scope);
}

// A part names the route, but the answer is still about the whole text.
Choice from_part(Predictions predictions, std::size_t part, std::size_t view) {
  const ViewPrediction& whole = predictions[view];
  Choice choice{predictions[part], part};
  choice.prediction.is_exact_match = false;
  choice.prediction.similarity = whole.similarity;
  choice.prediction.tokens = whole.tokens;
  choice.prediction.truncated = whole.truncated;
  choice.prediction.layers = std::max(choice.prediction.layers, whole.layers);
  return choice;
}

// The clause that asks in "no thanks, just cancel it", which as a whole looks like a refusal to cancel.
std::optional<std::size_t> request_after_a_no(const Plan& plan, Predictions predictions, std::size_t view) {
  std::vector<std::size_t> clauses;
  for (const std::size_t run : views_of(plan, View::Kind::kClauses, view)) {
    if (plan.views()[run].clauses_end == plan.views()[run].clauses_begin + 1) clauses.push_back(run);
  }
  if (clauses.size() != 2 || !is_bare_no(plan.views()[clauses[0]].text) ||
      (!predictions[view].declined && !predictions[view].is_withheld()) ||
      predictions[clauses[1]].verdict == Verdict::kOutOfScope)
    return std::nullopt;
  return clauses[1];
}

// What a text seems to decline. The shortest parts that decline say it best: "don't cancel it, just tell me
// where my order is" looks as a whole like a refusal to track the order. No part overrules a text that was
// learned.
Choices seeming_declines_in(const Plan& plan, Predictions predictions, std::size_t view) {
  const ViewPrediction& whole = predictions[view];
  if ((whole.is_exact_match && !whole.declined) || request_after_a_no(plan, predictions, view)) return {};
  if (plan.takes_back(view) && whole.in_scope >= kInScope) return {as_declined({whole, view})};
  std::vector<std::size_t> parts;
  for (const std::size_t run : views_of(plan, View::Kind::kClauses, view)) {
    if (predictions[run].declined && predictions[run].in_scope >= kInScope) parts.push_back(run);
  }
  // An end that is less like the examples than the whole only sets a condition: "Don't use a calculator."
  for (const std::size_t end : views_of(plan, View::Kind::kEnd, view)) {
    const ViewPrediction& found = predictions[end];
    const bool is_request = likeness_of(found) >= likeness_of(whole);
    if (found.declined && (is_request || found.is_guarded)) parts.push_back(end);
  }

  Choices declines;
  for (const std::size_t part : parts) {
    const auto is_shorter = [&](std::size_t other) {
      return is_within(plan.views()[other].text, plan.views()[part].text);
    };
    if (std::ranges::none_of(parts, is_shorter)) declines.push_back(from_part(predictions, part, view));
  }
  if (whole.declined && (declines.empty() || objection_to(*whole.declined, declines) != nullptr))
    declines.insert(declines.begin(), {whole, view});
  return declines;
}

// Whether a text asks for its route whatever its negations: its task alone has that route. A part that
// declines the route before the task must be less like the examples, so "I don't want a refund, send a new
// one" declines.
bool only_sets_conditions(const Plan& plan, Predictions predictions, std::size_t view) {
  auto tasks = views_of(plan, View::Kind::kTask, view);
  if (tasks.empty()) return false;
  const ViewPrediction& task = predictions[tasks.front()];
  if (task.route != predictions[view].route || task.verdict == Verdict::kOutOfScope) return false;
  const char* const task_start = plan.views()[tasks.front()].text.data();
  const auto outweighs_it = [&](std::size_t part) {
    const std::string_view text = plan.views()[part].text;
    return predictions[part].declined == task.route && likeness_of(predictions[part]) >= likeness_of(task) &&
           std::less_equal()(text.data() + text.size(), task_start);
  };
  return std::ranges::none_of(views_of(plan, View::Kind::kEnd, view), outweighs_it) &&
         std::ranges::none_of(views_of(plan, View::Kind::kClauses, view), outweighs_it);
}

Choices declines_in(const Plan& plan, Predictions predictions, std::size_t view) {
  Choices declines = seeming_declines_in(plan, predictions, view);
  if (only_sets_conditions(plan, predictions, view)) {
    std::erase_if(declines, [&](const Choice& decline) {
      return decline.prediction.declined == predictions[view].route;
    });
  }
  return declines;
}

// The answer to a text, now that its signs of declining are known to mean nothing.
ViewPrediction as_asked_for(ViewPrediction prediction) {
  if (!prediction.as_request) return prediction;
  prediction.verdict = prediction.as_request->verdict;
  prediction.certainty = prediction.as_request->certainty;
  prediction.doubt = prediction.as_request->doubt;
  prediction.declined.reset();
  return prediction;
}

// The probe misfires on wording that its short examples lack, so it is not believed of a plain request that
// was not learned. Any sign may be what holds back a guarded route, so all stand where there is one.
std::vector<ViewPrediction> without_false_signs(const Plan& plan, Predictions given) {
  std::vector<ViewPrediction> predictions(given.begin(), given.end());
  if (plan.current_route().is_guarded || std::ranges::any_of(given, &ViewPrediction::is_guarded))
    return predictions;
  for (std::size_t view = 0; view < given.size(); ++view) {
    if (given[view].as_request && !given[view].is_exact_match && plan.asks_plainly(view))
      predictions[view] = as_asked_for(given[view]);
  }
  return predictions;
}

// An end speaks for a text when it is plainly more like the examples than the whole is. It does not bring
// back a guarded route that was withheld from the whole.
Choice weigh_ends(const Plan& plan, Predictions predictions, std::size_t view) {
  constexpr float kMargin = 0.1F;
  const ViewPrediction& whole = predictions[view];
  Choice choice{whole, view};
  if (whole.is_exact_match) return choice;
  for (const std::size_t end : views_of(plan, View::Kind::kEnd, view)) {
    const ViewPrediction& found = predictions[end];
    const bool is_held_back =
        found.is_guarded && found.route == whole.route && whole.verdict == Verdict::kAmbiguous;
    if (!found.declined && !is_held_back && found.in_scope >= choice.prediction.in_scope + kMargin)
      choice = from_part(predictions, end, view);
  }
  return choice;
}

// The answer to the text of one view. A text that declines something goes to whatever else it asks for.
Choice choose_for_text(const Plan& plan, Predictions predictions, std::size_t view) {
  if (const auto request = request_after_a_no(plan, predictions, view))
    return from_part(predictions, *request, view);
  if (only_sets_conditions(plan, predictions, view)) return {as_asked_for(predictions[view]), view};
  Choice choice = weigh_ends(plan, predictions, view);
  const Choices declines = declines_in(plan, predictions, view);
  if (declines.empty() || is_still_wanted(choice.prediction, declines)) return choice;
  choice = declines.front();
  if (plan.takes_back(view)) return choice;
  for (const View::Kind kind : {View::Kind::kEnd, View::Kind::kClauses}) {
    for (const std::size_t part : views_of(plan, kind, view)) {
      if (is_still_wanted(predictions[part], declines) &&
          (choice.prediction.declined || predictions[part].certainty > choice.prediction.certainty))
        choice = from_part(predictions, part, view);
    }
  }
  return choice;
}

// Whether its task could overrule a text's signs of declining. It cannot for a guarded route, for a text that
// was learned, or for one that is taken back.
bool may_only_set_conditions(const Plan& plan, Predictions predictions, std::size_t view) {
  const ViewPrediction& whole = predictions[view];
  if (whole.is_guarded || whole.is_excluded || whole.is_exact_match || plan.takes_back(view)) return false;
  return (whole.as_request && !is_routed(whole)) ||
         objection_to(whole.route, seeming_declines_in(plan, predictions, view)) != nullptr;
}

// A turn that may decline something, and whose clauses or task are yet to be read.
std::optional<Need> need_for_parts(const Plan& plan, Predictions predictions) {
  for (std::size_t view = 0; view < predictions.size(); ++view) {
    const View::Kind kind = plan.views()[view].kind;
    if (kind != View::Kind::kLastTurn && kind != View::Kind::kSubject) continue;
    const ViewPrediction& whole = predictions[view];
    const bool may_decline = whole.declined || (whole.verdict != Verdict::kOutOfScope &&
                                                !whole.is_exact_match && plan.may_hide_a_refusal(view));
    if (may_decline && plan.can_divide(view)) return Need{Need::Kind::kClauses, view};
    if (may_only_set_conditions(plan, predictions, view) && plan.has_unread_task(view))
      return Need{Need::Kind::kTask, view};
  }
  return std::nullopt;
}

// A turn and its context.

// The more a turn's words depend on earlier ones, the more certain its own route must be.
bool stands_alone(ContextDependence dependence, const ViewPrediction& turn) {
  constexpr float kSure = 0.8F;
  if (dependence == ContextDependence::kNone) return true;
  if (dependence > ContextDependence::kStrong) return false;
  if (turn.is_exact_match) return true;
  if (dependence == ContextDependence::kSlight) return is_routed(turn) || turn.is_excluded;
  return is_routed(turn) && turn.certainty >= kSure;
}

// The answer to a view of the context, in place of that to the last turn.
Choice from_context(Choice context, const Choice& turn) {
  context.basis = Basis::kConversation;
  context.prediction.layers = std::max(context.prediction.layers, turn.prediction.layers);
  return context;
}

// A router that was trained on conversations reads one that is like them as a whole, unless its last turn
// changes the subject. Here both have a route, and the question is which: that is what confidence measures.
bool whole_decides(const Plan& plan, const ViewPrediction& turn, const ViewPrediction& whole) {
  constexpr float kSure = 0.9F;
  constexpr float kBeyondDoubt = 0.998F;
  if (!whole.is_like_conversation || whole.verdict == Verdict::kOutOfScope) return false;
  const ContextDependence dependence = plan.reply().dependence;
  if (dependence == ContextDependence::kValue && plan.current_route().is_given) return false;
  if (plan.reply().on_request == Attitude::kReplaces) return false;
  // Such a router may never have seen a turn alone, so the turn yields to a whole that is beyond doubt.
  if (std::min(whole.in_scope, whole.confidence) >= kBeyondDoubt) return true;
  const bool turn_is_surer = turn.confidence >= kSure || turn.confidence > whole.confidence;
  return !stands_alone(dependence, turn) || !is_routed(turn) || !turn_is_surer;
}

// What a route that is carried over from earlier becomes, given the user's attitude to it. A guarded route
// acts on something, so the user must have confirmed it, and any no declines it.
Choice with_attitude(const Choice& choice, Attitude attitude) {
  if (!is_routed(choice.prediction)) return choice;
  if (attitude >= (choice.prediction.is_guarded ? Attitude::kSetsAside : Attitude::kRefuses))
    return as_declined(choice);
  const bool is_in_doubt =
      attitude >= Attitude::kUnclear || (choice.prediction.is_guarded && attitude != Attitude::kConfirms);
  return is_in_doubt ? as_withheld(choice) : choice;
}

// What the context says, as far as it has been read.
struct Context {
  // The latest offer or turn that finds a route, even one that the call excludes.
  std::optional<Choice> subject{};
  bool is_offer = false;  // whether that is the offer which the last turn answers
  // What has been declined or set aside since, latest first.
  Choices objections{};
};

// An offer that the user has not accepted.
void weigh_unaccepted(const View& offer, Choice found, Context& context) {
  // After an unclear reply it is as likely to be the route as any earlier subject, so neither is routed.
  if (offer.attitude == Attitude::kUnclear && is_routed(found.prediction)) {
    context.subject = as_withheld(found);
    context.is_offer = true;
    return;
  }
  // "Shall I cancel it?" says too little to be routed, but enough to tell which request it is about.
  if (offer.points_back && !found.prediction.declined) found.prediction.verdict = Verdict::kRouted;
  if (is_routed(found.prediction)) context.objections.push_back(with_attitude(found, offer.attitude));
}

// If a route is known without the context, an unclear reply to an offer is no reason to leave it.
Context read_context(const Plan& plan, Predictions predictions, const Choice& turn, bool is_route_known) {
  constexpr float kVeryFamiliar = 0.98F;
  Context context;
  // A plain no names no route, whichever it may look like.
  if (plan.reply().dependence != ContextDependence::kRefusal)
    context.objections = declines_in(plan, predictions, 0);
  for (std::size_t i = 0; i < predictions.size() && !context.subject; ++i) {
    const View& view = plan.views()[i];
    if (view.kind != View::Kind::kOffer && view.kind != View::Kind::kSubject) continue;
    const Choice found = from_context(choose_for_text(plan, predictions, i), turn);
    if (view.kind == View::Kind::kOffer && view.attitude >= Attitude::kUnclear) {
      if (view.attitude != Attitude::kUnclear || !is_route_known) weigh_unaccepted(view, found, context);
      continue;
    }
    for (const Choice& decline : declines_in(plan, predictions, i))
      context.objections.push_back(from_context(decline, turn));
    if (!(is_routed(found.prediction) || found.prediction.is_excluded) ||
        !stands_alone(view.dependence, found.prediction))
      continue;
    // "Shall I send a replacement instead?" is nearest to the refund that it replaces.
    if (view.kind == View::Kind::kOffer && plan.reply().on_request == Attitude::kReplaces &&
        found.prediction.in_scope < kVeryFamiliar)
      continue;
    context.is_offer = view.kind == View::Kind::kOffer;
    // "Would you like to keep your account?" looks like closing it, though less so than an offer to close it.
    const bool may_be_opposite =
        context.is_offer && found.prediction.is_guarded && found.prediction.in_scope < kVeryFamiliar;
    context.subject = with_attitude(found, may_be_opposite ? Attitude::kAgrees : view.attitude);
    if (view.attitude >= Attitude::kReplaces && is_routed(found.prediction))
      context.objections.push_back(*context.subject);
  }
  return context;
}

// No choice goes to a route that the user has objected to. One that finds no route names what was declined,
// which also keeps it from a judge.
Choice heed(const Choices& objections, const Choice& choice) {
  const ViewPrediction& chosen = choice.prediction;
  if (chosen.declined || chosen.is_excluded) return choice;
  const Choice* const objection = objection_to(chosen.route, objections);
  if (objection != nullptr && chosen.verdict != Verdict::kOutOfScope) return *objection;
  const auto decline = std::ranges::find_if(objections, [](const Choice& other) {
    return other.prediction.declined && other.prediction.in_scope >= kInScope;
  });
  return is_routed(chosen) || decline == objections.end() ? choice : *decline;
}

// The attitude of the last turn to the route that has the conversation. That route has asked the question, so
// it hears an unclear answer. If it is guarded, it is kept only by a value or a yes that no offer has
// claimed.
Attitude attitude_to_current_route(const Plan& plan) {
  const Reply& reply = plan.reply();
  if (reply.on_request == Attitude::kUnclear) return Attitude::kNeutral;
  const bool goes_along =
      reply.dependence == ContextDependence::kValue || reply.dependence == ContextDependence::kApproval;
  const bool is_unclaimed = reply.on_request == Attitude::kNeutral && reply.on_offer == Attitude::kNeutral;
  return goes_along && is_unclaimed ? Attitude::kConfirms : reply.on_request;
}

Choice keep_current_route(const Plan& plan, std::size_t route, const Choice& turn) {
  Choice kept = choose_current_route(route);
  kept.prediction.is_guarded = plan.current_route().is_guarded;
  kept.prediction.tokens = turn.prediction.tokens;
  kept.prediction.layers = turn.prediction.layers;
  return with_attitude(kept, attitude_to_current_route(plan));
}

// A turn that has words of its own may bring a new subject of no route. It goes on with the earlier subject
// only if the two together still have that route. Otherwise the answer is `own`.
Choice go_on_with(const Plan& plan, Predictions predictions, const Choice& subject, Choice own) {
  if (plan.reply().dependence != ContextDependence::kSlight || !is_routed(subject.prediction)) return subject;
  const std::size_t view = subject.view.value_or(0);
  auto joined = views_of(plan, View::Kind::kJoined, view);
  if (joined.empty()) {
    own.need = Need{Need::Kind::kJoined, view};
    return own;
  }
  const ViewPrediction& both = predictions[joined.front()];
  const bool goes_on = both.route == subject.prediction.route && (is_routed(both) || both.declined);
  return goes_on ? from_context({both, joined.front()}, subject) : own;
}

// For a turn that does not stand alone. In order of precedence: the whole conversation if it was learned, an
// offer that the turn accepts, the current route, and an earlier subject. `own` stands if there is none.
Choice choose_in_context(const Plan& plan, Predictions predictions, const std::optional<Choice>& learned,
                         const Choice& own) {
  const Reply& reply = plan.reply();
  const std::optional<std::size_t> current = plan.current_route().route;
  const bool is_route_known = learned || current;
  const Context context = read_context(plan, predictions, own, is_route_known);

  Choice choice = own;
  if (learned) {
    const bool is_in_doubt = std::max(reply.on_request, reply.on_offer) >= Attitude::kUnclear;
    choice = learned->prediction.is_guarded && is_in_doubt ? as_withheld(*learned) : *learned;
  } else if (context.subject && context.is_offer) {
    choice = *context.subject;
  } else if (current) {
    choice = keep_current_route(plan, *current, own);
  } else if (context.subject) {
    choice = go_on_with(plan, predictions, *context.subject, own);
    if (choice.need) return choice;
  }
  // What was declined earlier says nothing of a new subject of no route.
  if (reply.dependence != ContextDependence::kSlight || choice.prediction.verdict != Verdict::kOutOfScope)
    choice = heed(context.objections, choice);
  // Where the route is known, the context is read only for what the user has just declined.
  if (!context.subject)
    choice.need = Need{is_route_known ? Need::Kind::kRecentContext : Need::Kind::kContext};
  return choice;
}

// For a turn that stands alone. "No, I found my card" is like a request for the card that it turns down.
Choice heed_own_reply(const Plan& plan, Predictions predictions, Choice own) {
  if (plan.reply().on_offer < Attitude::kSetsAside) return heed(declines_in(plan, predictions, 0), own);
  if (!views_of(plan, View::Kind::kOffer).empty())
    return heed(read_context(plan, predictions, own, true).objections, own);
  own.need = Need{Need::Kind::kRecentContext};
  return own;
}

Choice choose_route(const Plan& plan, Predictions predictions) {
  if (plan.stays_in_tool_loop()) return choose_current_route(plan.current_route().route.value_or(0));
  Choice own = choose_for_text(plan, predictions, 0);
  own.need = need_for_parts(plan, predictions);
  if (own.need) return own;
  if (plan.reply().dependence == ContextDependence::kRefusal) own.prediction.declined.reset();
  const bool is_alone = stands_alone(plan.reply().dependence, own.prediction);

  std::optional<Choice> learned;
  if (auto views = views_of(plan, View::Kind::kConversation); !views.empty()) {
    Choice whole = from_context({predictions[views.front()], views.front()}, own);
    if (whole.prediction.is_exact_match) return whole;
    if (whole_decides(plan, own.prediction, whole.prediction)) {
      learned = whole;
    } else if (whole.prediction.is_like_conversation && !whole.prediction.declined &&
               whole.prediction.verdict == Verdict::kOutOfScope && !own.prediction.declined &&
               own.prediction.verdict == Verdict::kOutOfScope) {
      own = whole;  // it has the better candidates
    }
  }
  if (is_alone) return heed_own_reply(plan, predictions, learned.value_or(own));
  Choice choice = choose_in_context(plan, predictions, learned, own);
  if (!learned || is_routed(learned->prediction) || learned->prediction.is_guarded) return choice;
  // A whole that is not certain enough is routed after all if its parts lead to the same route.
  Choice by_parts = choose_in_context(plan, predictions, std::nullopt, own);
  if (is_routed(by_parts.prediction) && by_parts.prediction.route == learned->prediction.route)
    return by_parts;
  choice.need = by_parts.need;
  return choice;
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

// Each route that a part of the turn asks for and none declines, once. A turn that is not cut has the one
// that was `chosen`.
std::vector<ChosenIntent> choose_intents(const Plan& plan, Predictions predictions,
                                         const ViewPrediction& chosen) {
  // In a tool loop the turn has clauses, and no view of its own.
  Choices declines = plan.stays_in_tool_loop() ? Choices() : declines_in(plan, predictions, 0);
  const bool has_conditions = only_sets_conditions(plan, predictions, 0);
  if (chosen.declined || chosen.is_withheld()) declines.push_back({chosen});
  if (chosen.declined && plan.takes_back(0)) return {};
  std::vector<ClauseRun> runs;
  for (const std::size_t view : views_of(plan, View::Kind::kClauses)) {
    // A run that has a decline inside would hide the clauses beside it.
    const auto is_inside = [&](const Choice& decline) {
      return decline.view && is_within(plan.views()[*decline.view].text, plan.views()[view].text);
    };
    const View& run = plan.views()[view];
    if (run.clauses_end - run.clauses_begin == 1 || std::ranges::none_of(declines, is_inside))
      runs.push_back({&run, weigh_ends(plan, predictions, view).prediction});
  }
  const std::vector<const ClauseRun*> cut = best_cut(runs);

  std::vector<ChosenIntent> intents;
  for (const ClauseRun* run : cut) {
    if (cut.size() == 1 || !is_still_wanted(run->prediction, declines)) continue;
    if (run->prediction.is_guarded && (has_conditions || offers_an_alternative(plan.conversation().last())))
      continue;
    const ChosenIntent intent{run->prediction.route, run->prediction.confidence, run->view->text,
                              run->prediction.certainty};
    const auto known = std::ranges::find(intents, intent.route, &ChosenIntent::route);
    if (known == intents.end()) {
      intents.push_back(intent);
    } else if (intent.certainty > known->certainty) {
      *known = intent;
    }
  }
  // The clause that has the condition may itself look like a refusal.
  const bool is_listed = std::ranges::count(intents, chosen.route, &ChosenIntent::route) > 0;
  if (is_routed(chosen) && (intents.empty() || (has_conditions && !is_listed && !chosen.is_guarded)))
    intents.push_back({chosen.route, chosen.confidence, plan.conversation().last(), chosen.certainty});
  return intents;
}

}  // namespace

Choice choose(const Plan& plan, Predictions predictions, std::optional<JudgeChoice> judged) {
  const std::vector<ViewPrediction> believed = without_false_signs(plan, predictions);
  Choice choice = choose_route(plan, believed);
  if (judged) {
    ViewPrediction& chosen = choice.prediction;
    chosen.verdict = Verdict::kRouted;
    chosen.route = judged->route;
    if (chosen.confidence > 0) chosen.certainty *= judged->confidence / chosen.confidence;
    chosen.confidence = judged->confidence;
  }
  if (plan.is_multi()) choice.intents = choose_intents(plan, believed, choice.prediction);
  return choice;
}

Choice choose_current_route(std::size_t route) {
  return {.prediction =
              {.verdict = Verdict::kRouted, .route = route, .confidence = 1, .in_scope = 1, .certainty = 1},
          .basis = Basis::kCurrentRoute};
}

}  // namespace turnout::routing
