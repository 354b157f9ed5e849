#include "routing/text/plan.h"

#include <algorithm>
#include <utility>

#include "routing/text/courtesies.h"
#include "routing/text/splitting.h"

namespace turnout::routing {

Plan::Plan(const InputRecipe& recipe, Conversation conversation, CurrentRoute current, bool multi)
    : recipe_(recipe), conversation_(std::move(conversation)), current_(current), is_multi_(multi) {
  if (!stays_in_tool_loop()) {
    add_with_parts({View::Kind::kLastTurn, conversation_.last()});
    if (recipe.reads_history && !conversation_.earlier().empty())
      views_.push_back({View::Kind::kConversation});
    if (has_context()) dependence_ = context_dependence_of(conversation_);
    if (dependence_ != ContextDependence::kNone && agrees(conversation_.last()))
      offer_ = offer_in(conversation_.question());
  }
  if (multi) add_clauses();
}

bool Plan::extend() {
  if (has_offer_next()) {
    add_with_parts(
        {View::Kind::kOffer, std::exchange(offer_, {}), dependence_ == ContextDependence::kApproval});
    return true;
  }
  if (!subjects_) subjects_ = find_subjects();
  if (subjects_->empty()) return false;
  add_with_parts(subjects_->front());
  subjects_->erase(subjects_->begin());
  return true;
}

bool Plan::has_one_view() const {
  return views_.size() == 1 && !has_context() && !is_multi_;
}

Reading Plan::read(const inference::Tokenizer& tokenizer, const View& view) const {
  return view.kind == View::Kind::kConversation ? read_conversation(tokenizer, recipe_, conversation_)
                                                : read_text(tokenizer, recipe_, view.text);
}

std::string_view Plan::body_of(std::string_view text) const {
  return recipe_.drops_courtesies ? without_courtesies(text) : text;
}

void Plan::add_with_parts(const View& whole) {
  views_.push_back(whole);
  if (!recipe_.tries_ends || whole.text.size() < kMinTextWithEnds) return;
  for (const std::string_view end : short_ends(body_of(whole.text)))
    views_.push_back({.kind = View::Kind::kEnd, .text = end, .may_exit_early = whole.may_exit_early});
}

// The runs are ordered by their ends, so that each comes after all that could stand before it in the text.
void Plan::add_clauses() {
  // The work grows with each of these. A longer text is a document, and is not cut.
  constexpr std::size_t kMaxBytes = 2000;
  constexpr std::size_t kMaxClauses = 16;
  constexpr std::size_t kMaxClausesInRun = 4;
  const std::string_view text = body_of(conversation_.last());
  if (text.size() > kMaxBytes) return;
  const std::vector<std::string_view> clauses = clauses_of(text);
  if (clauses.size() < 2 || clauses.size() > kMaxClauses) return;
  for (std::size_t end = 1; end <= clauses.size(); ++end) {
    for (std::size_t begin = 0; begin < end; ++begin) {
      if (end - begin > kMaxClausesInRun && end - begin < clauses.size()) continue;
      add_with_parts({.kind = View::Kind::kClauses,
                      .text = {clauses[begin].begin(), clauses[end - 1].end()},
                      .may_exit_early = false,
                      .clauses_begin = begin,
                      .clauses_end = end});
    }
  }
}

// The user's latest turns that may have set the subject, and the offers that they accepted. The first turn of
// all did set it, whatever its words.
std::vector<View> Plan::find_subjects() {
  constexpr std::size_t kMaxSubjects = 3;
  const std::span<const Turn> earlier = conversation_.earlier();
  std::vector<View> found;
  std::size_t subjects = 0;
  for (std::size_t back = 0; back < earlier.size() && subjects < kMaxSubjects; ++back) {
    if (!earlier[back].by_user) continue;
    const std::string_view text = earlier[back].text;
    const std::string_view question =
        back + 1 < earlier.size() && !earlier[back + 1].by_user ? earlier[back + 1].text : "";
    if (const std::string_view offer = agrees(text) ? offer_in(question) : ""; !offer.empty())
      found.push_back({View::Kind::kSubject, offer});
    const bool is_first = std::ranges::none_of(earlier.subspan(back + 1), &Turn::by_user);
    if (!is_first && context_dependence_of(text, question) > ContextDependence::kSlight) continue;
    // A turn that depends only slightly on its subject may change it, so the two are first tried together.
    if (subjects++ == 0 && dependence_ == ContextDependence::kSlight)
      found.push_back(
          {View::Kind::kSubject, texts_.emplace_back(text).append(" ").append(conversation_.last())});
    const bool is_confirmed = back == 1 && dependence_ == ContextDependence::kApproval &&
                              only_asks_to_confirm(conversation_.question());
    found.push_back({View::Kind::kSubject, text, is_confirmed});
  }
  return found;
}

}  // namespace turnout::routing
