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
    kOffer,         // an offer that the last turn answers, or an earlier one that was turned down
    kSubject,       // an earlier turn that may have set the subject, or an earlier offer that was accepted
    // These are made from the text of the view `source`.
    kEnd,      // its first or last sentence, if it is long
    kClauses,  // a run of its clauses
    kTask,     // the order or question that its negations only qualify
    kJoined,   // it and the last turn together
  };

  Kind kind;
  std::string_view text{};  // empty for kConversation
  std::size_t source = 0;
  // Runs of clauses are compared with one another, so one stage must score them all.
  bool may_exit_early = true;

  // For kOffer and kSubject.
  Attitude attitude = Attitude::kNeutral;                   // what the user has since made of it
  ContextDependence dependence = ContextDependence::kNone;  // of a turn, on those before it
  bool points_back = false;                                 // of an offer
  bool is_recent = false;  // it is of the last two exchanges, or the user has since withdrawn it

  // For kClauses: the run is the clauses from the first of these up to the second.
  std::size_t clauses_begin = 0;
  std::size_t clauses_end = 0;
};

// What a choice lacks, and a plan can add.
struct Need {
  enum class Kind {
    kContext,        // the next offer or subject, going back in time
    kRecentContext,  // the same, if it is recent
    kClauses,        // of the view `source`, one by one
    kTask,           // of the view `source`
    kJoined,         // of the view `source`
  };

  Kind kind;
  std::size_t source = 0;
};

// The route that has a request's conversation now.
struct CurrentRoute {
  bool is_given = false;
  std::optional<std::size_t> route{};  // set if the router has that route and the call permits it
  bool is_guarded = false;             // whether it has a min_confidence
};

// The views of one request, in order. It starts with those that are always needed. The others cost a pass of
// the model each and are seldom needed, so extend() adds them when a choice asks for them.
class Plan {
 public:
  // The recipe and the conversation's request outlive it.
  Plan(const InputRecipe& recipe, Conversation conversation, CurrentRoute current = {}, bool multi = false);

  std::span<const View> views() const { return views_; }
  // Returns false if there is nothing to add.
  bool extend(const Need& need);
  // Whether a view's text has clauses that are not yet among the views.
  bool can_divide(std::size_t view) const;
  // Whether it has a task under conditions that is not yet among the views.
  bool has_unread_task(std::size_t view) const;

  // Whether one of its clauses may decline something that the whole text does not.
  bool may_hide_a_refusal(std::size_t view) const;
  // Whether its text, or the one that it is a part of, has no words to decline with.
  bool asks_plainly(std::size_t view) const;
  // Whether its text ends by withdrawing all that it asked for.
  bool takes_back(std::size_t view) const;

  // Whether the prediction for the last turn is the decision. Only then can another engine's prefill stand in
  // for routing, though it will not look for a second request in a text that declines one.
  bool has_one_view() const;
  // A tool loop stays with its current route, and has no view of its last turn.
  bool stays_in_tool_loop() const { return conversation_.is_in_tool_loop() && current_.route; }

  // Thread-safe.
  Reading read(const inference::Tokenizer& tokenizer, const View& view) const;

  const Conversation& conversation() const { return conversation_; }
  const CurrentRoute& current_route() const { return current_; }
  // The last turn. It depends on nothing if there is no context to depend on.
  const Reply& reply() const { return reply_; }
  bool is_multi() const { return is_multi_; }

 private:
  bool has_context() const { return current_.route || !conversation_.earlier().empty(); }
  std::string_view body_of(std::string_view text) const;
  std::vector<std::string_view> clauses_in(std::string_view text) const;
  bool has_view(View::Kind kind, std::size_t source) const;
  void add_with_ends(const View& whole);
  void add_clauses(std::size_t source, std::string_view text, std::size_t max_in_run);
  std::vector<View> find_context() const;

  const InputRecipe& recipe_;
  Conversation conversation_;
  CurrentRoute current_;
  bool is_multi_;
  Reply reply_;
  std::vector<View> views_;
  std::optional<std::vector<View>> context_;  // what is not yet among the views, once it is looked for
  std::list<std::string> texts_;              // the views' texts that are not in the request
};

}  // namespace turnout::routing
