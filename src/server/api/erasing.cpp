#include "server/api/erasing.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "router/state.h"
#include "server/api/handlers.h"
#include "server/api/replies.h"
#include "store/shared_store.h"

namespace turnout::server::api {
namespace {

using std::chrono::seconds;

// A common word is in much that nobody meant to lose.
constexpr std::int64_t kMostUnconfirmed = 10;

std::shared_mutex& erasing() {
  static std::shared_mutex mutex;
  return mutex;
}

std::shared_ptr<void> lock_among_replicas(Store& store, const SharedStore::LockTerms& terms) {
  SharedStore* const shared = SharedStore::of(store);
  if (shared == nullptr) return nullptr;
  std::shared_ptr<void> lock = shared->lock("erasing", terms);
  if (!lock) fail<StoreError>("another replica is erasing a text; try again");
  return lock;
}

struct Found {
  Store::Erased stored;
  std::size_t in_files = 0;

  std::size_t sum() const { return stored.decisions + stored.entries + in_files; }
  std::string members() const {
    return fmt::format(R"("decisions":{},"entries":{},"examples_in_files":{})", stored.decisions,
                       stored.entries, in_files);
  }
};

// The gateway may have logged the text without its harness blocks.
Erasure erasure_of_text(Services& services, std::string text) {
  if (trim(text).empty()) refuse("text", "is blank");
  Erasure erasure(text);
  const Request request(std::move(text));
  for (const auto& live : services.routers()) {
    const std::shared_ptr<const Snapshot> snapshot = live->now();
    erasure.add_text(Conversation(request, Router::State::of(snapshot->router).recipe.harness_tags).last());
  }
  return erasure;
}

// Feedback outlives the decision that it was given on.
Erasure erasure_of_decision(const Call& call, const std::string& id) {
  if (const std::optional<LoggedDecision> decision = logged_decision(call, id))
    return Erasure::of_decision(*decision);
  Erasure erasure = Erasure::of_decision({id});
  if (call.services.store().count(erasure).entries > 0) return erasure;
  throw Refusal(
      404, "decision_not_found", "id",
      fmt::format("id: found no decision '{}', and no feedback on it; erase its text", excerpt(id)));
}

Found count(Services& services, const Erasure& erasure) {
  Found found{services.store().count(erasure)};
  for (const auto& live : services.routers()) found.in_files += live->count_in_file(erasure);
  return found;
}

http::Response ask_to_confirm(const Found& found) {
  http::Response response = http::error_response(
      409, "confirmation_required",
      fmt::format(
          R"(confirm: it is in {} decisions, {} changes and {} examples of router files, and nothing )"
          R"(was erased; to erase them all, send it again with "confirm": {})",
          found.stored.decisions, found.stored.entries, found.in_files, found.sum()),
      "confirm");
  response.body.insert(response.body.rfind('}'),
                       fmt::format(R"(,"matches":{},{})", found.sum(), found.members()));
  return response;
}

// The log of a router that is served elsewhere, or later, learns of it too.
Found erase(Services& services, const Erasure& erasure) {
  Store& store = services.store();
  const std::scoped_lock no_feedback_by_id(erasing());
  const auto none_elsewhere = lock_among_replicas(store, {.wait = seconds(40), .lease = seconds(600)});
  services.decision_log().flush();
  Found found{store.erase(erasure)};
  std::vector<std::string> unserved = store.routers();
  for (const auto& live : services.routers()) {
    found.in_files += live->erase(erasure);
    std::erase(unserved, live->options().name);
  }
  for (const std::string& router : unserved)
    store.append(router, {.time = record_time(), .change = erasure.record()});
  return found;
}

}  // namespace

NoErasing::NoErasing(Store& store)
    : here_(erasing()),
      elsewhere_(
          lock_among_replicas(store, {.wait = seconds(5), .lease = seconds(30), .is_exclusive = false})) {}

http::Response erase_text(const Call& call) {
  Services& services = call.services;
  Body body(call.request.body);
  call.router(body, {"text", "id", "confirm"});  // whichever is named, the text goes from all
  const std::int64_t most = std::max(body.integer("confirm", 0, INT64_MAX).value_or(0), kMostUnconfirmed);
  const Erasure erasure = body.one_of({"text", "id"}) == "text"
                              ? erasure_of_text(services, body.required_string("text"))
                              : erasure_of_decision(call, body.required_string("id"));
  services.decision_log().flush();
  if (const Found found = count(services, erasure); std::cmp_greater(found.sum(), most))
    return ask_to_confirm(found);

  const Found found = erase(services, erasure);
  return ok(fmt::format(R"({{{},"purged":{}}})", found.members(), services.store().purge()));
}

}  // namespace turnout::server::api
