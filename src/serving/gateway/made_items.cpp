#include "serving/gateway/made_items.h"

#include <algorithm>

#include "serving/gateway/places.h"

namespace turnout::serving::gateway {
namespace {

// An upstream may be a proxy for a hosted model and a local one, which a restriction tells apart.
bool is_makers(const Settings& settings, const RoutingContext& context, const Destination& maker,
               const Destination& place) {
  return maker.upstream == place.upstream &&
         (maker.model.empty() || permits(settings, confinement_of(settings, context), maker));
}

}  // namespace

bool goes_to(const Settings& settings, const RoutingContext& context, const Provenance& one,
             const Destination& place) {
  const MadeItem::Kind kind = one.item.kind;
  if (kind == MadeItem::Kind::kReadable) return true;
  if (one.maker) return is_makers(settings, context, *one.maker, place);
  // The maker is not known. A client that names a model answers for it, and a lone upstream must be it.
  if (context.model != settings.auto_name || settings.speaking(context.api).size() == 1) return true;
  if (context.affinity && (kind != MadeItem::Kind::kPlainThought || one.item.is_in_last_turn))
    return is_makers(settings, context, context.affinity->to, place);
  if (kind == MadeItem::Kind::kPlainThought) return one.item.is_in_last_turn;
  return kind == MadeItem::Kind::kSealedThought && confinement_of(settings, context) == 0;
}

bool may_carry_items(const Settings& settings, const RoutingContext& context, const Destination& place) {
  return std::ranges::all_of(context.items, [&](const Provenance& one) {
    return one.item.kind != MadeItem::Kind::kSealedContent || goes_to(settings, context, one, place);
  });
}

std::vector<std::size_t> cuts_for(const Settings& settings, const RoutingContext& context,
                                  const Destination& place) {
  std::vector<std::size_t> cuts;
  for (const Provenance& one : context.items) {
    if (one.item.is_thought() && !goes_to(settings, context, one, place)) cuts.push_back(one.item.at);
  }
  return cuts;
}

bool is_tied_to(const Settings& settings, const RoutingContext& context, const std::string& upstream) {
  return std::ranges::any_of(context.items, [&](const Provenance& one) {
    const MadeItem::Kind kind = one.item.kind;
    if (kind == MadeItem::Kind::kPlainThought ||
        (kind == MadeItem::Kind::kSealedThought && settings.drops_thinking))
      return false;
    return !one.maker || one.maker->upstream == upstream;
  });
}

}  // namespace turnout::serving::gateway
