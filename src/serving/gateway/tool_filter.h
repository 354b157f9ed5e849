#pragma once

#include "serving/api/services.h"
#include "serving/gateway/affinity.h"

namespace turnout::serving::gateway {

// Chooses which of a request's tools are passed on. The set is kept as a pin, so that it only grows within a
// conversation. Whenever it cannot be sure of that, it passes on all.
class ToolFilter {
 public:
  // `chat` has all its turns still.
  ToolFilter(const ToolFilterSettings& settings, const ChatRequest& chat, const std::string& key_name,
             const Session& session);

  Pins::Sought sought() const { return sought_; }
  void take(const std::optional<Placement>& pin, bool may_be_stale);
  // The tools that the router should rank, or none if there is nothing to decide.
  std::vector<RequestRoute> to_rank(const RoutingContext& context);
  // No decision means that ranking failed.
  void take(const Decision* ranking);

  std::vector<const OptionalTool*> dropped() const;
  void note(Pins& pins) const;
  void note_stored_reply(Pins& pins, const std::string& id) const;

 private:
  bool is_kept(const OptionalTool& tool) const;
  void keep(const std::string& name);
  void keep_all();

  const ToolFilterSettings& settings_;
  std::vector<OptionalTool> tools_;  // without those that are always kept
  Pins::Sought sought_{};
  bool has_id_ = true;  // or else the conversation is known by its first words
  bool is_held_;        // by an upstream, so that its earlier calls are not in the request
  std::set<std::uint64_t> kept_;
  std::optional<std::size_t> kept_before_;
  bool may_be_noted_ = true;
};

// Throws if the router cannot rank tools.
void check_tool_router(const Router& router, const std::string& name);

}  // namespace turnout::serving::gateway
