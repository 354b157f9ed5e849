#include "serving/live/replay/view.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/view.h"

namespace turnout::serving::live {
namespace {

RouteDetails storable_details(RouteDetails details) {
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

// A label names a route as it is called now, so the decision that it is compared with must too.
Served with_present_name(Served served, const View& view) {
  if (!served.route || has_route(view.snapshot->router, *served.route)) return served;
  const std::map<std::string, std::string> names = view.resolved.former_names();
  if (const auto found = names.find(*served.route); found != names.end()) served.route = found->second;
  return served;
}

// Returns null if the entry can be undone.
const char* why_not_undone(const View& view, std::size_t place) {
  const Kind kind = view.log()[place]->entry.change.kind;
  if (kind == Kind::kErase) return "it is an erasure, and the text is gone";
  if (kind == Kind::kRename) return "it follows the router file; rename the routes there";
  if (view.status(place) == Status::kErased) return "its text has been erased, so it no longer counts";
  return view.status(place) == Status::kUndone ? "it has been already" : nullptr;
}

std::vector<std::int64_t> entries_of(StoredChange& change, const View& view) {
  std::vector<std::int64_t> numbers = std::move(change.entries);
  if (numbers.empty()) fail<UsageError>("the change names no entry; give the number of one");
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  for (const std::int64_t number : numbers) {
    const auto place = place_of_entry(view.log(), number);
    if (!place) fail<UsageError>("the log has no entry {}; its list of changes has the numbers", number);
    if (change.kind == Kind::kApprove && view.status(*place) != Status::kWaiting)
      fail<StateConflict>("entry {} is not waiting, so it cannot be approved", number);
    if (const char* why = why_not_undone(view, *place); why != nullptr && change.kind == Kind::kUndo)
      fail<StateConflict>("entry {} cannot be undone: {}", number, why);
  }
  return numbers;
}

std::string version_of(const StoredChange& change, const View& view) {
  const std::optional<Version> version = Version::parse(change.version);
  if (!version || (version->entry != 0 && !place_of_entry(view.log(), version->entry))) {
    fail<UsageError>("there has been no version '{}'; the present one is {}", excerpt(change.version),
                     view.snapshot->version);
  }
  if (version->file != view.file) {
    fail<StateConflict>(
        "version {} is of another router file, which a rollback does not bring back; put that file back "
        "first, or roll back to {} to keep this one",
        excerpt(change.version), view.version_at(version->entry));
  }
  return version->text();
}

}  // namespace

Request storable(Request request) {
  for (Message& message : request.messages)
    message = {repair_utf8(message.role), repair_utf8(message.content)};
  request.current_route.reset();
  return request;
}

View::View(ResolvedLog whole, std::string file_hash, ReplayResult given)
    : resolved(std::move(whole)), file(std::move(file_hash)), result(std::move(given)) {
  const Router& router = result.state.router;
  std::vector<std::string> off;
  for (const auto& [route, place] : resolved.switched_off) {
    if (has_route(router, route)) off.push_back(route);
  }
  if (off.size() == router.info().routes.size()) {
    const auto place_of = [&](const std::string& route) { return resolved.switched_off.at(route); };
    const auto last = std::ranges::max_element(off, {}, place_of);
    last_switch = place_of(*last);
    off.erase(last);
  }
  const std::int64_t trained_at = result.refit ? resolved.refits[*result.refit].since : 0;
  snapshot = std::make_shared<const Snapshot>(Snapshot{
      router, version_at(resolved.last_applied()), std::move(off), resolved.frozen, version_at(trained_at)});
}

std::optional<Remark> View::remark_on(std::size_t place) const {
  const ResolvedLog::Resolution& resolution = resolved.resolutions[place];
  if (resolution.status != Status::kApplied) return std::nullopt;
  if (resolution.lesson) {
    const PersistentVector<Remark>& remarks = result.state.remarks;
    const std::size_t found =
        remarks.partition_point([&](const Remark& remark) { return remark.lesson < *resolution.lesson; });
    if (found == remarks.size() || remarks[found].lesson != *resolution.lesson) return std::nullopt;
    return remarks[found];
  }
  const auto set_aside = [](std::string reason) { return Remark{0, true, std::move(reason)}; };
  const StoredChange& change = log()[place]->entry.change;
  if (change.kind == Kind::kRefit && (!result.refit || place > resolved.refits[*result.refit].place)) {
    return set_aside(routing::needs_validation(result.file->router()) && change.validation.empty()
                         ? "it was not calibrated on validation examples, as the file was; refit it with them"
                         : "what it was fitted on has since changed; refit the router again");
  }
  if (!is_switch(change.kind)) return std::nullopt;
  if (place == last_switch) return set_aside("it would leave no route switched on");
  const std::string route = resolved.record_now(place)->entry.change.route.value_or("");
  if (has_route(result.state.router, route)) return std::nullopt;
  return set_aside(fmt::format("the router has no route '{}'", excerpt(route)));
}

Status View::status(std::size_t place) const {
  const std::optional<Remark> remark = remark_on(place);
  return remark && remark->is_set_aside ? Status::kSetAside : resolved.resolutions[place].status;
}

EntryState View::state(std::size_t place) const {
  return {resolved.record_now(place)->entry, status(place), remark_on(place).value_or(Remark()).reason,
          version_at(resolved.resolutions[place].version)};
}

std::size_t View::count_set_aside() const {
  std::size_t count = 0;
  for (std::size_t place = 0; place < log().size(); ++place)
    count += status(place) == Status::kSetAside ? 1 : 0;
  return count;
}

// Only the fields of its kind are kept, so that no text lies where erasing does not expect one.
StoredChange checked(StoredChange change, const View& view) {
  const Kind kind = change.kind;
  if (view.resolved.frozen && ((is_lesson(kind) && kind != Kind::kExample) || kind == Kind::kApprove))
    fail<StateConflict>("the router's learning is frozen; thaw it first");
  StoredChange kept{kind};
  switch (kind) {
    case Kind::kExample:
      kept.request = request_of(change);
      kept.route = std::move(change.route);
      kept.decision = repair_utf8(change.decision);
      if (change.served) kept.served = with_present_name(*std::move(change.served), view);
      break;
    case Kind::kOutcome:
      if (!change.outcome) fail<UsageError>("the change has no outcome; give one");
      if (change.request) kept.request = request_of(change);
      kept.decision = repair_utf8(change.decision);
      kept.outcome = std::move(change.outcome);
      kept.route = std::move(change.route);
      break;
    case Kind::kRemoveExample:
      kept.request = request_of(change);
      break;
    case Kind::kRoute:
      kept.details = storable_details(std::move(change.details));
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
    return entry.key == key && entry.time >= since && entry.time <= until && !is_final(entry.change.kind);
  };
  bool changes_something = false;
  for (std::size_t place = 0; place < view.log().size(); ++place) {
    if (!is_wanted(view.log()[place]->entry)) continue;
    undo.entries.push_back(view.log()[place]->entry.number);
    changes_something = changes_something || why_not_undone(view, place) == nullptr;
  }
  if (!changes_something)
    fail<StateConflict>("the key '{}' did nothing in that time that can be undone; check its name",
                        excerpt(key));
  return undo;
}

void refuse_if_set_aside(const View& next) {
  const StoredChange& change = next.log().back()->entry.change;
  if (change.served) return;  // it measures even a router that cannot learn it
  if (next.last_switch && (change.kind == Kind::kSwitchOff || change.kind == Kind::kRemoveRoute))
    fail<StateConflict>("this would leave no route switched on; switch another on first");
  if (const EntryState state = next.state(next.log().size() - 1); state.status == Status::kSetAside) {
    if (change.kind == Kind::kRefit) fail<StateConflict>("{}", state.reason);
    fail<UsageError>("{}", state.reason);
  }
  if (change.kind != Kind::kApprove) return;
  const auto state_of = [&](std::int64_t number) { return next.state(*place_of_entry(next.log(), number)); };
  const auto is_set_aside = [&](std::int64_t number) { return state_of(number).status == Status::kSetAside; };
  if (std::ranges::all_of(change.entries, is_set_aside))
    fail<StateConflict>("entry {} cannot be approved: {}", change.entries[0],
                        state_of(change.entries[0]).reason);
}

}  // namespace turnout::serving::live
