#include "serving/gateway/tool_filter.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::serving::gateway {
namespace {

// A conversation that has had more tools than this gets all of them.
constexpr std::size_t kMaxKept = 2 * kMaxRequestRoutes;

std::uint64_t key_after(const std::string& response) {
  return pin_key({"tools after", response});
}

}  // namespace

ToolFilter::ToolFilter(const ToolFilterSettings& settings, const ChatRequest& chat,
                       const std::string& key_name, const Session& session)
    : settings_(settings), is_held_(!chat.previous_response.empty()) {
  std::set<std::string_view> names;
  for (const OptionalTool& tool : chat.tools) {
    // The router cannot tell two tools of one name apart.
    if (chat.named_tools.contains(tool.route.name) || !names.insert(tool.route.name).second)
      keep(tool.route.name);
    if (!matches_any(settings.always, tool.route.name)) tools_.push_back(tool);
  }
  if (!chat.previous_response.empty()) {
    sought_ = {key_after(chat.previous_response), true};
  } else if (!chat.held_conversation.empty()) {
    sought_.key = pin_key({"tools held", chat.held_conversation});
  } else if (!session.id.empty()) {
    sought_.key = pin_key({"tools", key_name, session.id, session.thread});
  } else {
    const std::vector<Message>& turns = chat.conversation.messages;
    const auto first = std::ranges::find(turns, "user", &Message::role);
    sought_.key = pin_key({"tools from", key_name, first == turns.end() ? "" : first->content});
    has_id_ = false;
  }
}

bool ToolFilter::is_kept(const OptionalTool& tool) const {
  return kept_.contains(pin_key({tool.route.name}));
}

void ToolFilter::keep(const std::string& name) {
  kept_.insert(pin_key({name}));
}

void ToolFilter::keep_all() {
  for (const OptionalTool& tool : tools_) keep(tool.route.name);
}

void ToolFilter::take(const std::optional<Placement>& pin, bool may_be_stale) {
  if (pin) {
    kept_.insert(pin->tools.begin(), pin->tools.end());
    kept_before_ = pin->tools.size();
  }
  if (may_be_stale || (is_held_ && !pin) || kept_.size() > kMaxKept) keep_all();
  may_be_noted_ = kept_before_.value_or(0) <= kMaxKept;
}

std::vector<RequestRoute> ToolFilter::to_rank(const RoutingContext& context) {
  // A short secret could be guessed from the hash of the words that hold it.
  const bool is_secret = !has_id_ && (context.confinement != 0 || context.has_unknown_past);
  may_be_noted_ = may_be_noted_ && !is_secret;
  if (is_secret || std::ssize(tools_) <= settings_.keep) keep_all();
  const std::size_t left_out = dropped().size();
  if (left_out == 0 || (kept_before_ && !context.is_new_turn && left_out < tools_.size())) return {};
  std::vector<RequestRoute> routes;
  std::set<std::string_view> names;
  for (const OptionalTool& tool : tools_) {
    if (names.insert(tool.route.name).second) routes.push_back(tool.route);
  }
  return routes;
}

void ToolFilter::take(const Decision* ranking) {
  if (ranking == nullptr || ranking->tokens == 0 || ranking->candidates.empty()) return keep_all();
  for (const Candidate& candidate : ranking->candidates) keep(candidate.route);
}

std::vector<const OptionalTool*> ToolFilter::dropped() const {
  std::vector<const OptionalTool*> tools;
  for (const OptionalTool& tool : tools_) {
    if (!is_kept(tool)) tools.push_back(&tool);
  }
  return tools;
}

void ToolFilter::note(Pins& pins) const {
  if (may_be_noted_ && !sought_.is_final && kept_.size() > kept_before_.value_or(0))
    pins.put(sought_.key, {.tools = {kept_.begin(), kept_.end()}});
}

void ToolFilter::note_stored_reply(Pins& pins, const std::string& id) const {
  if (kept_.size() <= kMaxKept) pins.put(key_after(id), {.tools = {kept_.begin(), kept_.end()}});
}

void check_tool_router(const Router& router, const std::string& name) {
  constexpr const char* kAdvice = "name a router of examples under the tool_filter's 'router'";
  if (router.info().method == kLlmMethod)
    fail("'{}' asks an LLM, which is too slow to filter tools; {}", excerpt(name), kAdvice);
  Request trial("what is the time");
  trial.routes = {{"clock", "Tells the time."}, {"scales", "Weighs a parcel."}};
  try {
    router.route(trial);
  } catch (const UsageError& error) {
    fail("'{}' cannot filter tools ({}); {}", excerpt(name), error.what(), kAdvice);
  }
}

}  // namespace turnout::serving::gateway
