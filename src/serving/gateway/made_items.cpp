#include "serving/gateway/made_items.h"

#include <algorithm>

#include "serving/gateway/places.h"

namespace turnout::serving::gateway {
namespace {

// An upstream may be a proxy for a hosted model and a local one, which a restriction tells apart.
bool is_makers(const Settings& settings, const RoutingContext& context, const Destination& maker,
               const Destination& place) {
  return maker.upstream == place.upstream &&
         permits_holder(settings, confinement_of(settings, context), maker);
}

}  // namespace

bool goes_to(const Settings& settings, const RoutingContext& context, const Provenance& one,
             const Target& target) {
  const Destination& place = target.to;
  if (one.item.kind == MadeItem::Kind::kReadable) return true;
  if (one.maker) return is_makers(settings, context, *one.maker, place);
  // The maker is not known. A client that names a model answers for it.
  if (context.model != settings.auto_name) return true;
  if (one.item.is_thought() && target.drops_unknown) return false;
  const Confinement confinement = confinement_of(settings, context);
  if (settings.speaking(context.api).size() == 1 && permits_all_of(settings, confinement, place.upstream))
    return true;
  if (one.item.kind == MadeItem::Kind::kPlainThought && context.signers.contains(place.upstream))
    return false;
  if (context.affinity) return is_makers(settings, context, context.affinity->to, place);
  return one.item.is_thought() && confinement == 0;
}

bool may_carry_items(const Settings& settings, const RoutingContext& context, const Target& target) {
  return std::ranges::all_of(context.items, [&](const Provenance& one) {
    return one.item.is_thought() || goes_to(settings, context, one, target);
  });
}

std::vector<std::size_t> cuts_for(const Settings& settings, const RoutingContext& context,
                                  const Target& target) {
  std::vector<std::size_t> cuts;
  for (const Provenance& one : context.items) {
    if (one.item.is_thought() && !goes_to(settings, context, one, target)) cuts.push_back(one.item.at);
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
