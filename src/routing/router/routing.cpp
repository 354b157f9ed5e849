// Which part of a conversation decides it. docs/conversations.md has the rules.
#include "routing/router/routing.h"

#include <algorithm>
#include <utility>

#include "routing/router/intents.h"
#include "routing/router/text_router.h"
#include "routing/text/follow_ups.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kMaxSubjects = 3;

bool is_clear(const Decision& decision, float least_in_scope) {
  constexpr float kMinConfidence = 0.8F;
  return decision.verdict == Verdict::kRouted && decision.in_scope >= least_in_scope &&
         decision.confidence >= kMinConfidence;
}

// The more a turn's words lean on earlier ones, the more like an example it must be to be read alone.
bool stands_alone(ContextDependence dependence, const TextOutcome& alone) {
  constexpr float kFamiliar = 0.65F;
  constexpr float kVeryFamiliar = 0.98F;
  if (dependence == ContextDependence::kNone) return true;
  if (dependence != ContextDependence::kSlight && dependence != ContextDependence::kStrong) return false;
  return alone.is_exact_match ||
         is_clear(alone.decision, dependence == ContextDependence::kSlight ? kFamiliar : kVeryFamiliar);
}

struct EarlierText {
  std::string text;
  bool is_confirmed = false;  // the last turn is a plain yes to this very thing
};

// A route that demands confidence acts on something, so it is not taken for granted.
bool is_guarded(const Router::State& state, const Decision& decision) {
  return decision.route && state.thresholds.route_confidence[place_of_route(state, *decision.route)] > 0;
}

// A request whose last turn may not be enough.
struct FollowUp {
  const Conversation& conversation;
  const std::optional<std::string>& current_route;
  ContextDependence dependence;
  TextOutcome& outcome;              // of the last turn alone, until something better is found
  std::vector<EarlierText> texts{};  // to try in order; the first that is routed decides
  bool is_settled = false;

  void take(Decision decision) {
    decision.basis = Basis::kConversation;
    decision.layers = std::max(decision.layers, outcome.decision.layers);
    outcome.decision = std::move(decision);
    is_settled = true;
  }
};

// For routers that have seen conversations: those that are like them are read as they were.
void read_as_learned(const TextRouter& router, std::span<FollowUp> follow_ups) {
  constexpr float kSure = 0.9F;
  constexpr float kCertain = 0.998F;
  std::vector<FollowUp*> asked;
  std::vector<const Conversation*> conversations;
  for (FollowUp& follow_up : follow_ups) {
    if (follow_up.conversation.earlier().empty()) continue;
    asked.push_back(&follow_up);
    conversations.push_back(&follow_up.conversation);
  }
  std::vector<TextOutcome> outcomes = router.decide(conversations);
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const Decision& alone = asked[i]->outcome.decision;
    const Decision& whole = outcomes[i].decision;
    // Such a router may never have seen a turn alone, so its view of one yields to a whole that is beyond
    // doubt.
    const bool is_certain = std::min(whole.in_scope, whole.confidence) >= kCertain;
    const bool changes_subject = !is_certain && stands_alone(asked[i]->dependence, asked[i]->outcome) &&
                                 alone.route &&
                                 (alone.confidence >= kSure || alone.confidence > whole.confidence);
    const bool is_better = whole.verdict != Verdict::kOutOfScope && !changes_subject;
    const bool is_kept = asked[i]->dependence == ContextDependence::kValue && asked[i]->current_route;
    if (outcomes[i].is_exact_match || (outcomes[i].like_conversation && is_better && !is_kept)) {
      asked[i]->take(std::move(outcomes[i].decision));
    } else if (outcomes[i].like_conversation && alone.verdict == Verdict::kOutOfScope) {
      // If nothing else is found either, these are the better candidates.
      asked[i]->take(std::move(outcomes[i].decision));
      asked[i]->is_settled = false;
    }
  }
}

void add_offer(FollowUp& follow_up) {
  if (!agrees(follow_up.conversation.last())) return;
  if (const std::string_view offer = offer_in(follow_up.conversation.question()); !offer.empty())
    follow_up.texts.push_back({std::string(offer), follow_up.dependence == ContextDependence::kApproval});
}

// The user's latest turns that may have set the subject. The first of all did, whatever its words.
void add_subjects(FollowUp& follow_up) {
  const std::span<const Turn> earlier = follow_up.conversation.earlier();
  std::size_t subjects = 0;
  for (std::size_t back = 0; back < earlier.size() && subjects < kMaxSubjects; ++back) {
    if (!earlier[back].by_user) continue;
    const std::string_view text = earlier[back].text;
    const std::string_view question =
        back + 1 < earlier.size() && !earlier[back + 1].by_user ? earlier[back + 1].text : "";
    const ContextDependence dependence = context_dependence_of(text, question);
    if (agrees(text)) {
      if (const std::string_view offer = offer_in(question); !offer.empty())
        follow_up.texts.push_back({std::string(offer)});
    }
    if (dependence != ContextDependence::kNone && dependence != ContextDependence::kSlight &&
        std::ranges::any_of(earlier.subspan(back + 1), &Turn::by_user))
      continue;
    if (subjects++ == 0 && follow_up.dependence == ContextDependence::kSlight)
      follow_up.texts.push_back({std::string(text).append(" ").append(follow_up.conversation.last())});
    const bool is_confirmed = back == 1 && follow_up.dependence == ContextDependence::kApproval &&
                              only_asks_to_confirm(follow_up.conversation.question());
    follow_up.texts.push_back({std::string(text), is_confirmed});
  }
}

// Each round takes the next text of every follow-up that is still open.
void try_texts(const TextRouter& router, std::span<FollowUp> follow_ups) {
  for (std::size_t round = 0;; ++round) {
    std::vector<FollowUp*> asked;
    std::vector<std::string_view> texts;
    for (FollowUp& follow_up : follow_ups) {
      if (follow_up.is_settled || round >= follow_up.texts.size()) continue;
      asked.push_back(&follow_up);
      texts.emplace_back(follow_up.texts[round].text);
    }
    if (asked.empty()) break;
    std::vector<TextOutcome> outcomes = router.decide(texts);
    for (std::size_t i = 0; i < asked.size(); ++i) {
      Decision& decision = outcomes[i].decision;
      if (decision.verdict != Verdict::kRouted && !decision.excluded) continue;
      if (is_guarded(router.state(), decision) && !asked[i]->texts[round].is_confirmed)
        withhold(Verdict::kAmbiguous, decision);
      asked[i]->take(std::move(decision));
    }
  }
  for (FollowUp& follow_up : follow_ups) follow_up.texts.clear();
}

// An answer such as a name and an address has words enough to stand alone, and no route.
void keep_current_route(const TextRouter& router, FollowUp& follow_up) {
  Decision& decision = follow_up.outcome.decision;
  const bool is_an_answer = decision.verdict == Verdict::kOutOfScope && !decision.excluded &&
                            !follow_up.outcome.is_exact_match && decision.basis == Basis::kLastTurn &&
                            gives_a_detail(follow_up.conversation);
  if ((follow_up.is_settled && !is_an_answer) || !router.decider().keep(follow_up.current_route, decision))
    return;
  follow_up.is_settled = true;
  const bool goes_along = follow_up.dependence == ContextDependence::kValue ||
                          follow_up.dependence == ContextDependence::kApproval;
  if (!goes_along && is_guarded(router.state(), decision)) withhold(Verdict::kAmbiguous, decision);
}

void follow_up_on(const TextRouter& router, std::span<FollowUp> follow_ups) {
  std::vector<bool> is_enough;
  is_enough.reserve(follow_ups.size());
  for (const FollowUp& follow_up : follow_ups)
    is_enough.push_back(stands_alone(follow_up.dependence, follow_up.outcome));
  if (router.state().recipe.reads_history) read_as_learned(router, follow_ups);
  for (std::size_t i = 0; i < follow_ups.size(); ++i) {
    follow_ups[i].is_settled = follow_ups[i].is_settled || is_enough[i];
    if (!follow_ups[i].is_settled) add_offer(follow_ups[i]);
  }
  try_texts(router, follow_ups);
  for (FollowUp& follow_up : follow_ups) {
    keep_current_route(router, follow_up);
    if (!follow_up.is_settled) add_subjects(follow_up);
  }
  try_texts(router, follow_ups);
}

}  // namespace

std::vector<Conversation> conversations_of(const Router::State& state, std::span<const Request> requests,
                                           const RouteOptions& options) {
  check_harness_tags(options.harness_tags);
  std::vector<std::string> both = options.harness_tags;
  if (!both.empty())
    both.insert(both.end(), state.recipe.harness_tags.begin(), state.recipe.harness_tags.end());
  std::vector<Conversation> conversations;
  conversations.reserve(requests.size());
  for (const Request& request : requests)
    conversations.emplace_back(request, both.empty() ? state.recipe.harness_tags : both);
  return conversations;
}

bool is_read_once(const Router::State& state, const Request& request, const RouteOptions& options) {
  if (options.multi || options.judge != LlmEndpoint() || current_route_of(request, options)) return false;
  const std::vector<Conversation> conversations = conversations_of(state, {&request, 1}, options);
  return conversations[0].earlier().empty() && !has_parts(state.recipe, conversations[0].last());
}

const std::optional<std::string>& current_route_of(const Request& request, const RouteOptions& options) {
  return request.current_route ? request.current_route : options.current_route;
}

std::vector<Decision> decide_requests(const Router::State& state, const inference::Backbone& backbone,
                                      std::span<const Request> requests, const RouteOptions& options) {
  const TextRouter router(state, backbone, options);
  const std::vector<Conversation> conversations = conversations_of(state, requests, options);
  std::vector<std::string_view> texts(requests.size());
  std::ranges::transform(conversations, texts.begin(), &Conversation::last);
  // A tool loop that stays with its route is not read.
  std::vector<std::string_view> read = texts;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (Decision kept; conversations[i].is_in_tool_loop() &&
                       router.decider().keep(current_route_of(requests[i], options), kept))
      read[i] = {};
  }
  std::vector<TextOutcome> outcomes = router.decide(read);

  std::vector<FollowUp> follow_ups;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const std::optional<std::string>& current = current_route_of(requests[i], options);
    if (conversations[i].is_in_tool_loop() && router.decider().keep(current, outcomes[i].decision)) continue;
    if (current || !conversations[i].earlier().empty())
      follow_ups.push_back({conversations[i], current, context_dependence_of(conversations[i]), outcomes[i]});
  }
  if (!follow_ups.empty()) follow_up_on(router, follow_ups);

  std::vector<Decision> decisions;
  decisions.reserve(outcomes.size());
  for (TextOutcome& outcome : outcomes) decisions.push_back(std::move(outcome.decision));
  if (options.multi) find_intents(state, backbone, texts, options, decisions);
  return decisions;
}

}  // namespace turnout::routing
