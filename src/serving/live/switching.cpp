// Switches on a shared store. They take no turn, and an operator can stop a route's traffic even without the
// database.
#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/live/state.h"

namespace turnout::serving {

using live::View;

EntryState LiveRouter::State::switch_everywhere(const StoredChange& change, const Author& author) {
  const auto entry_for = [&](const View& now) {
    Entry entry{.time = record_time(), .key = author.key, .change = live::checked(change, now)};
    refuse_if_set_aside(now.with(live::with_next(now.log(), entry)));
    return entry;
  };
  try {
    commit_held();
    until_not_overtaken([&] {
      read_store();
      append({.entry = entry_for(*with_switches)});
    });
  } catch (const StoreError& error) {
    if (change.kind != StoredChange::Kind::kSwitchOff) throw;
    const Entry entry = entry_for(with_held());
    const std::string route = excerpt(change.route.value_or(""));
    if (std::ranges::count(held, entry.change, &Entry::change) == 0) {
      held.push_back(entry);
      show(view());
      say(fmt::format("'{}' is switched off on this replica alone, until the store takes that", route));
    }
    fail<StoreUnreachable>(
        "'{}' is now off on this replica, which will store that when it can; meanwhile send this to each of "
        "the "
        "others too. {}",
        route, error.what());
  }
  show(view());
  return with_switches->state(with_switches->log().size() - 1);
}

View LiveRouter::State::with_held() const {
  live::ChangeLog log = with_switches->log();
  for (const Entry& entry : held) log = live::with_next(log, entry);
  return with_switches->with(std::move(log));
}

// The other replicas may hold the same, and one entry is enough.
void LiveRouter::State::commit_held() {
  while (!held.empty()) {
    until_not_overtaken([this] {
      read_store();
      if (!with_switches->resolved.switched_off.contains(held.front().change.route.value_or("")))
        append({.entry = held.front()});
    });
    held.erase(held.begin());
    show(view());
  }
}

}  // namespace turnout::serving
