#include "routing/text/plan.h"

#include <algorithm>
#include <utility>

#include "routing/text/conditions.h"
#include "routing/text/courtesies.h"
#include "routing/text/splitting.h"

namespace turnout::routing {

Plan::Plan(const InputRecipe& recipe, Conversation conversation, CurrentRoute current, bool multi)
    : recipe_(recipe), conversation_(std::move(conversation)), current_(current), is_multi_(multi) {
  constexpr std::size_t kMaxClausesInRun = 4;
  if (!stays_in_tool_loop()) {
    add_with_ends({View::Kind::kLastTurn, conversation_.last()});
    if (recipe.reads_history && !conversation_.earlier().empty())
      views_.push_back({View::Kind::kConversation});
    if (has_context()) reply_ = read_reply(conversation_.last(), conversation_.question());
  }
  if (multi) add_clauses(0, conversation_.last(), kMaxClausesInRun);
}

bool Plan::extend(const Need& need) {
  if (need.kind == Need::Kind::kClauses) {
    add_clauses(need.source, views_[need.source].text, 1);
    return true;
  }
  if (need.kind == Need::Kind::kTask) {
    views_.push_back(
        {View::Kind::kTask, task_under_conditions(views_[need.source].text), need.source, false});
    return true;
  }
  if (need.kind == Need::Kind::kJoined) {
    const std::string& text =
        texts_.emplace_back(views_[need.source].text).append(" ").append(conversation_.last());
    views_.push_back({View::Kind::kJoined, text, need.source});
    return true;
  }
  if (!context_) context_ = find_context();
  if (context_->empty() || (need.kind == Need::Kind::kRecentContext && !context_->front().is_recent))
    return false;
  add_with_ends(context_->front());
  context_->erase(context_->begin());
  return true;
}

bool Plan::has_view(View::Kind kind, std::size_t source) const {
  return std::ranges::any_of(views_,
                             [&](const View& view) { return view.kind == kind && view.source == source; });
}

bool Plan::can_divide(std::size_t view) const {
  return !has_view(View::Kind::kClauses, view) && !clauses_in(views_[view].text).empty();
}

bool Plan::has_unread_task(std::size_t view) const {
  return !has_view(View::Kind::kTask, view) && !task_under_conditions(views_[view].text).empty();
}

bool Plan::may_hide_a_refusal(std::size_t view) const {
  // A longer text has its ends read instead.
  const std::string_view text = views_[view].text;
  return recipe_.tries_ends && text.size() < kMinTextWithEnds && has_negation(text);
}

bool Plan::asks_plainly(std::size_t view) const {
  const auto is_part = [](View::Kind kind) {
    return kind == View::Kind::kEnd || kind == View::Kind::kClauses || kind == View::Kind::kTask;
  };
  while (view > 0 && is_part(views_[view].kind)) view = views_[view].source;
  // In a tool loop the first view is only a clause of the last turn.
  return is_plain_request(view == 0 ? conversation_.last() : views_[view].text);
}

bool Plan::takes_back(std::size_t view) const {
  return recipe_.tries_ends && ends_by_taking_back(views_[view].text);
}

bool Plan::has_one_view() const {
  return views_.size() == 1 && !has_context() && !is_multi_ && !takes_back(0);
}

Reading Plan::read(const inference::Tokenizer& tokenizer, const View& view) const {
  return view.kind == View::Kind::kConversation
             ? read_conversation(tokenizer, recipe_, conversation_, Extract::kLegible)
             : read_text(tokenizer, recipe_, view.text, Extract::kLegible);
}

std::string_view Plan::body_of(std::string_view text) const {
  return recipe_.drops_courtesies ? without_courtesies(text) : text;
}

// None if the text is not to be cut.
std::vector<std::string_view> Plan::clauses_in(std::string_view text) const {
  // The work grows with each of these. A longer text is a document.
  constexpr std::size_t kMaxBytes = 2000;
  constexpr std::size_t kMaxClauses = 16;
  text = body_of(text);
  if (text.size() > kMaxBytes) return {};
  std::vector<std::string_view> clauses = clauses_of(text);
  if (clauses.size() < 2 || clauses.size() > kMaxClauses) clauses.clear();
  return clauses;
}

void Plan::add_with_ends(const View& whole) {
  const std::size_t source = views_.size();
  views_.push_back(whole);
  if (!recipe_.tries_ends || whole.text.size() < kMinTextWithEnds) return;
  for (const std::string_view end : short_ends(body_of(whole.text)))
    views_.push_back({View::Kind::kEnd, end, source, whole.may_exit_early});
}

// The runs are ordered by their ends, so that each comes after all that could stand before it in the text.
// Where there are runs of several clauses, the whole text is one too.
void Plan::add_clauses(std::size_t source, std::string_view text, std::size_t max_in_run) {
  const std::vector<std::string_view> clauses = clauses_in(text);
  for (std::size_t end = 1; end <= clauses.size(); ++end) {
    for (std::size_t begin = 0; begin < end; ++begin) {
      if (end - begin > max_in_run && (max_in_run == 1 || end - begin < clauses.size())) continue;
      add_with_ends({.kind = View::Kind::kClauses,
                     .text = {clauses[begin].begin(), clauses[end - 1].end()},
                     .source = source,
                     .may_exit_early = false,
                     .clauses_begin = begin,
                     .clauses_end = end});
    }
  }
}

// The offers that the user has answered and the user's turns that have words of their own, latest first.
std::vector<View> Plan::find_context() const {
  constexpr std::size_t kMaxSubjects = 3;
  const auto withdraws = [](Attitude attitude) { return attitude >= Attitude::kReplaces; };
  std::vector<View> found;
  Attitude on_request = reply_.on_request;
  std::size_t turns = 0;
  const auto add = [&](View view) {
    view.is_recent = turns <= 1 || withdraws(on_request);
    found.push_back(view);
  };
  const auto add_offer = [&](const Reply& reply) {
    add({.kind = View::Kind::kOffer,
         .text = reply.offer,
         .attitude = reply.on_offer,
         .points_back = reply.offer_points_back});
  };
  if (!reply_.offer.empty()) add_offer(reply_);

  const std::span<const Turn> earlier = conversation_.earlier();
  std::size_t subjects = 0;
  // A user who gives more details after a no has turned down only a part of the matter.
  bool has_gone_on = reply_.gives_a_detail;
  for (std::size_t back = 0; back < earlier.size() && subjects < kMaxSubjects; ++back) {
    if (!earlier[back].by_user) continue;
    ++turns;
    // A yes confirms only the turn that led to the question.
    if (on_request == Attitude::kConfirms && turns > 1) on_request = Attitude::kAgrees;
    const std::string_view text = earlier[back].text;
    if (turns == 1 && reply_.on_offer == Attitude::kConfirms && on_request == Attitude::kNeutral &&
        repeats(reply_.offer, text))
      on_request = Attitude::kConfirms;
    const std::string_view said =
        back + 1 < earlier.size() && !earlier[back + 1].by_user ? earlier[back + 1].text : "";
    Reply reply = read_reply(text, said);
    // The first turn of all did set the subject, whatever its words.
    if (std::ranges::none_of(earlier.subspan(back + 1), &Turn::by_user))
      reply.dependence = ContextDependence::kNone;
    if (reply.dependence <= ContextDependence::kStrong)
      add({.kind = View::Kind::kSubject,
           .text = text,
           .attitude = on_request,
           .dependence = reply.dependence});
    if (reply.dependence == ContextDependence::kNone) ++subjects;

    if (withdraws(reply.on_offer) && !has_gone_on) add_offer(reply);
    if (reply.on_offer == Attitude::kConfirms || reply.on_offer == Attitude::kAgrees) {
      const Attitude attitude = on_request == Attitude::kConfirms ? reply.on_offer : on_request;
      add({.kind = View::Kind::kSubject, .text = reply.offer, .attitude = attitude});
    }
    if (withdraws(reply.on_request) && !has_gone_on) on_request = std::max(on_request, reply.on_request);
    has_gone_on = has_gone_on || reply.gives_a_detail;
  }
  return found;
}

}  // namespace turnout::routing
