// The first step of routing: which texts of a request the classifier is shown. choose.h has the last.
#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "routing/text/conversation.h"
#include "routing/text/follow_ups.h"
#include "routing/text/recipe.h"

namespace turnout::routing {

// One prompt that a request gives rise to.
struct View {
  enum class Kind {
    kLastTurn,
    kConversation,  // the last turn after the earlier ones, for a router that was trained on conversations
    kClauses,       // a run of the last turn's clauses, for `multi`
    kOffer,         // what the assistant has just offered, if the last turn agrees
    kSubject,       // an earlier text that may have set the subject
    kEnd,           // the first or last sentence of a long text, whose own view it follows directly
  };

  Kind kind;
  std::string_view text{};    // empty for kConversation
  bool is_confirmed = false;  // whether the last turn is a plain yes to this very text
  // Runs of clauses are compared with one another, so one stage must score them all.
  bool may_exit_early = true;
  // For kClauses: the run is the clauses from the first of these up to the second.
  std::size_t clauses_begin = 0;
  std::size_t clauses_end = 0;

  bool is_part() const { return kind == Kind::kEnd; }
};

// The route that has a request's conversation now.
struct CurrentRoute {
  bool is_given = false;
  std::optional<std::size_t> route{};  // set if the router has that route and the call permits it
  bool is_guarded = false;             // whether it has a min_confidence
};

// The views of one request, in order. It starts with those that are always needed. Offers and earlier
// subjects cost a pass of the model each and are seldom needed, so extend() adds them one at a time.
class Plan {
 public:
  // The recipe and the conversation's request outlive it.
  Plan(const InputRecipe& recipe, Conversation conversation, CurrentRoute current = {}, bool multi = false);

  std::span<const View> views() const { return views_; }
  // Adds the next text, with its parts. Returns false if there is none left.
  bool extend();
  // Whether that next text is an offer.
  bool has_offer_next() const { return !offer_.empty(); }

  // Whether the prediction for the last turn is the decision, whatever it may be. Only then can another
  // engine's prefill stand in for routing.
  bool has_one_view() const;
  // A tool loop stays with its current route, and has no view of its last turn.
  bool stays_in_tool_loop() const { return conversation_.is_in_tool_loop() && current_.route; }

  // Thread-safe.
  Reading read(const inference::Tokenizer& tokenizer, const View& view) const;

  const Conversation& conversation() const { return conversation_; }
  const CurrentRoute& current_route() const { return current_; }
  // Of the last turn. It is kNone if there is no context to depend on.
  ContextDependence dependence() const { return dependence_; }
  bool is_multi() const { return is_multi_; }

 private:
  bool has_context() const { return current_.route || !conversation_.earlier().empty(); }
  std::string_view body_of(std::string_view text) const;
  void add_with_parts(const View& whole);
  void add_clauses();
  std::vector<View> find_subjects();

  const InputRecipe& recipe_;
  Conversation conversation_;
  CurrentRoute current_;
  bool is_multi_;
  ContextDependence dependence_ = ContextDependence::kNone;
  std::vector<View> views_;
  std::string_view offer_;                     // until it is among the views
  std::optional<std::vector<View>> subjects_;  // those not yet among the views, once they are looked for
  std::list<std::string> texts_;               // the views' texts that are not in the request
};

}  // namespace turnout::routing
