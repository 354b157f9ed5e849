#include "live/view.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::live {
namespace {

using Kind = StoredChange::Kind;
using Status = EntryState::Status;

std::vector<std::string> routes_switched_off(View& view) {
  std::map<std::string, std::size_t> places;  // of the entry that switched each off
  for (const Step& step : view.plan.switches) {
    const StoredChange& change = step.record->entry.change;
    const std::string route = change.route.value_or("");
    if (!has_route(view.outcome.taught.router, route)) {
      view.remarks[step.place] = {true, fmt::format("the router has no route '{}'", excerpt(route))};
    } else if (change.kind == Kind::kSwitchOff) {
      places.emplace(route, step.place);
    } else {
      places.erase(route);
    }
  }
  view.is_all_off = places.size() == view.outcome.taught.router.info().routes.size();
  if (view.is_all_off) {
    const auto last = std::ranges::max_element(places, {}, [](const auto& pair) { return pair.second; });
    view.remarks[last->second] = {true, "it would leave no route switched on"};
    places.erase(last);
  }
  std::vector<std::string> routes;
  routes.reserve(places.size());
  for (const auto& [route, place] : places) routes.push_back(route);
  return routes;
}

// What is learned must be what a store gives back.
Request storable(Request request) {
  for (Message& message : request.messages)
    message = {repair_utf8(message.role), repair_utf8(message.content)};
  request.current_route.reset();
  return request;
}

RouteDetails storable(RouteDetails details) {
  if (details.name.empty() || !is_valid_utf8(details.name))
    fail<UsageError>("the route's name is empty or not UTF-8; give it another");
  details.description = repair_utf8(details.description);
  for (std::string& tool : details.tools) tool = repair_utf8(tool);
  return details;
}

Request request_of(StoredChange& change) {
  if (!change.request) fail<UsageError>("the change has no text; give one");
  return storable(*std::move(change.request));
}

std::string route_of(const StoredChange& change, const View& view) {
  if (!change.route) fail<UsageError>("the change names no route; give one");
  if (!has_route(view.snapshot->router, *change.route))
    fail<UsageError>("the router has no route '{}'; check its spelling", excerpt(*change.route));
  return *change.route;
}

bool can_be_undone(const View& view, std::size_t place) {
  const Status status = view.status(place);
  return status != Status::kUndone && status != Status::kErased &&
         view.log[place]->entry.change.kind != Kind::kErase;
}

std::vector<std::int64_t> entries_of(StoredChange& change, const View& view) {
  std::vector<std::int64_t> numbers = std::move(change.entries);
  if (numbers.empty()) fail<UsageError>("the change names no entry; give the number of one");
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  for (const std::int64_t number : numbers) {
    const auto place = place_of_entry(view.log, number);
    if (!place) fail<UsageError>("the log has no entry {}; its list of changes has the numbers", number);
    if (change.kind == Kind::kApprove && view.status(*place) != Status::kWaiting)
      fail<StateConflict>("entry {} is not waiting, so it cannot be approved", number);
    if (change.kind == Kind::kUndo && !can_be_undone(view, *place))
      fail<StateConflict>("entry {} cannot be undone: it has been already, or its text is erased", number);
  }
  return numbers;
}

std::string version_of(const StoredChange& change, const View& view) {
  const std::optional<Version> version = Version::parse(change.version);
  if (!version || (version->entry != 0 && !place_of_entry(view.log, version->entry))) {
    fail<UsageError>("there has been no version '{}'; the present one is {}", excerpt(change.version),
                     view.snapshot->version);
  }
  if (version->file != view.file) {
    fail<StateConflict>(
        "version {} is of another router file, of which no copy is kept; put that file back first, or roll "
        "back to {} to keep this one",
        excerpt(change.version), view.version_at(version->entry));
  }
  return version->text();
}

}  // namespace

View::View(ChangeLog whole, std::string file_hash, Outcome given)
    : log(std::move(whole)), plan(log), file(std::move(file_hash)), outcome(std::move(given)) {
  for (const auto& [lesson, remark] : outcome.taught.remarks) remarks[plan.lessons[lesson].place] = remark;
  for (std::size_t i = outcome.refit ? *outcome.refit + 1 : 0; i < plan.refits.size(); ++i)
    remarks[plan.refits[i].place] = {true, "what it was fitted on has since changed; refit the router again"};
  std::vector<std::string> switched_off = routes_switched_off(*this);
  snapshot = std::make_shared<const Snapshot>(
      Snapshot{outcome.taught.router, version_at(plan.last_applied), std::move(switched_off), plan.frozen});
}

Status View::status(std::size_t place) const {
  const auto remark = remarks.find(place);
  return remark != remarks.end() && remark->second.is_set_aside ? Status::kSetAside : plan.statuses[place];
}

EntryState View::state(std::size_t place) const {
  const auto remark = remarks.find(place);
  std::size_t applied = place + 1;
  while (applied > 0 && log[applied - 1]->entry.waits) --applied;
  return {log[place]->entry, status(place), remark == remarks.end() ? "" : remark->second.reason,
          version_at(applied == 0 ? 0 : log[applied - 1]->entry.number)};
}

std::size_t View::count_set_aside() const {
  return std::ranges::count_if(remarks, [](const auto& pair) { return pair.second.is_set_aside; });
}

// Only the fields of its kind are kept, so that no text lies where erasing does not expect one.
StoredChange checked(StoredChange change, const View& view) {
  const Kind kind = change.kind;
  if (view.plan.frozen && ((is_lesson(kind) && kind != Kind::kExample) || kind == Kind::kApprove))
    fail<StateConflict>("the router's learning is frozen; thaw it first");
  StoredChange kept{kind};
  switch (kind) {
    case Kind::kExample:
      kept.request = request_of(change);
      kept.route = std::move(change.route);
      kept.decision = repair_utf8(change.decision);
      break;
    case Kind::kRemoveExample:
      kept.request = request_of(change);
      break;
    case Kind::kRoute:
      kept.details = storable(std::move(change.details));
      kept.examples = std::move(change.examples);
      for (Request& example : kept.examples) example = storable(std::move(example));
      kept.route_existed = has_route(view.snapshot->router, kept.details.name);
      break;
    case Kind::kRemoveRoute:
    case Kind::kSwitchOff:
    case Kind::kSwitchOn:
      kept.route = route_of(change, view);
      break;
    case Kind::kApprove:
    case Kind::kUndo:
      kept.entries = entries_of(change, view);
      break;
    case Kind::kRollBack:
      kept.version = version_of(change, view);
      break;
    case Kind::kFreeze:
    case Kind::kThaw:
      break;
    case Kind::kRefit:
    case Kind::kErase:
    case Kind::kRename:
      fail<UsageError>("a change of the kind {} cannot be submitted; it has a call of its own",
                       name_of(kind));
  }
  return kept;
}

// What the key has undone itself is named too, since undoing that undo would bring it back.
StoredChange undo_of_key(const std::string& key, std::int64_t since, std::int64_t until, const View& view) {
  StoredChange undo{Kind::kUndo};
  const auto is_wanted = [&](const Entry& entry) {
    return entry.key == key && entry.time >= since && entry.time <= until &&
           entry.change.kind != Kind::kErase;
  };
  bool changes_something = false;
  for (std::size_t place = 0; place < view.log.size(); ++place) {
    if (!is_wanted(view.log[place]->entry)) continue;
    undo.entries.push_back(view.log[place]->entry.number);
    changes_something = changes_something || can_be_undone(view, place);
  }
  if (!changes_something)
    fail<StateConflict>("the key '{}' did nothing in that time that can be undone; check its name",
                        excerpt(key));
  return undo;
}

}  // namespace turnout::live
