#include "serving/gateway/restrictions/cleared.h"

#include <condition_variable>

#include "base/json.h"
#include "serving/api/refusal.h"

namespace turnout::serving::gateway {
namespace {

// The blob belongs to no router. Its bytes are a JSON object of {"time", "key"} by fingerprint.
constexpr const char* kBlob = "cleared";

}  // namespace

Cleared::Cleared(Store& store) : store_(store) {
  read();
  if (!store.is_shared()) return;
  follower_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any pause;
    std::unique_lock idle(mutex);
    while (!pause.wait_for(idle, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
      try {
        const std::scoped_lock lock(store_mutex_);
        if (store_.is_reachable()) read();
      } catch (const std::exception&) {
        continue;  // the store reports its own outage, and the list stays as it was
      }
    }
  });
}

std::shared_ptr<const Cleared::List> Cleared::now() const {
  const std::scoped_lock lock(list_mutex_);
  return list_;
}

void Cleared::read() {
  if (store_.find_blob("", kBlob).value_or(Blob()).version == version_) return;
  const auto stored = store_.whole_blob("", kBlob);
  const Json json = parse_json(stored ? stored->second : "{}", "the store's cleared matches");
  List list;
  for (const auto& [fingerprint, value] : json.items())
    list[fingerprint] = {value.at("time").get<std::int64_t>(), value.at("key").get<std::string>()};
  version_ = stored ? stored->first.version : "";
  const std::scoped_lock lock(list_mutex_);
  list_ = std::make_shared<const List>(std::move(list));
}

std::size_t Cleared::change(const std::function<std::size_t(List&)>& edit) {
  const std::scoped_lock lock(store_mutex_);
  // Another replica may write between the reading and the writing.
  while (true) {
    read();
    List list = *now();
    const std::size_t changed = edit(list);
    if (changed == 0) return 0;
    Json json = Json::object();
    for (const auto& [fingerprint, one] : list) json[fingerprint] = {{"time", one.time}, {"key", one.key}};
    if (!store_.put_blob({.router = "", .name = kBlob}, dump_json(json), version_)) continue;
    read();
    return changed;
  }
}

std::size_t Cleared::add(const std::vector<std::string>& fingerprints, const std::string& key) {
  return change([&](List& list) {
    const std::size_t before = list.size();
    for (const std::string& fingerprint : fingerprints)
      list.emplace(fingerprint, Clearance{record_time(), key});
    if (list.size() > kMaxCount)
      api::refuse("fingerprints", "at most {} matches can be cleared; correct the router instead", kMaxCount);
    return list.size() - before;
  });
}

std::size_t Cleared::remove(const std::string& fingerprint) {
  return change([&](List& list) { return list.erase(fingerprint); });
}

}  // namespace turnout::serving::gateway
