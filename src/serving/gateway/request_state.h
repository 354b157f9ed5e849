#pragma once

#include "serving/gateway/restrictions/inspection.h"
#include "serving/gateway/tool_filter.h"

namespace turnout::serving::gateway {

// What has been found out about one request so far.
struct RequestState {
  const Settings& settings;
  const Protocol& protocol;
  const Operation& operation;
  const std::shared_ptr<const Snapshot> snapshot;
  http::Request request;
  const std::string key_name;
  const std::string id;  // of its decision

  ChatRequest chat{};
  Session session{};
  RoutingContext context{};
  Findings findings{};
  std::optional<Decision> decision{};
  std::optional<std::string> judges_route{};
  std::optional<ToolFilter> tools{};
  double probability = 1;  // of the lot that was drawn

  // In shadow mode, a request that names a model goes as it asks, whatever the rules say.
  RoutingContext as_sent() const {
    RoutingContext sent = context;
    if (!settings.shadow) return sent;
    if (!chat.model.empty()) sent.model = chat.model;
    if (sent.model != settings.auto_name && !is_private()) sent.items.clear();
    return sent;
  }
  bool is_private() const { return context.confinement != 0 || context.has_unknown_past; }
};

}  // namespace turnout::serving::gateway
