// Where router files come from, and how the log passes from one to the next.
#include <utility>

#include "routing/router/loading.h"
#include "routing/router/view.h"
#include "serving/live/replay/serialization.h"
#include "serving/live/state.h"

namespace turnout::serving {
namespace {

constexpr const char* kStoredFile = "the store's router file";

}  // namespace

LiveRouter::State::FileVersion LiveRouter::State::edition_of(Safetensors contents, const std::string& shown,
                                                             const Runtime& how,
                                                             std::span<const Router> peers) const {
  const Router router = routing::router_from(contents, shown, options.loading, how, peers);
  routing::require_llm_url(router);
  return {router.info().version, live::LogReplayer(std::make_shared<const live::RouterFile>(
                                     router, options.loading, std::move(contents)))};
}

LiveRouter::State::FileVersion LiveRouter::State::read_edition(const Runtime& how,
                                                               std::span<const Router> peers) const {
  return edition_of(live::read_contents(options.file, peers), options.file, how, peers);
}

Safetensors LiveRouter::State::stored_contents(const SharedStore::Head& stored,
                                               std::span<const Router> peers) const {
  const auto feed = [&](const ByteSink& sink) {
    return shared->stored_router(options.name, stored.file, sink).has_value();
  };
  std::optional<Safetensors> contents = live::assemble(feed, kStoredFile, peers);
  if (!contents) throw Overtaken();
  return *std::move(contents);
}

LiveRouter::State::FileVersion LiveRouter::State::stored_edition(const SharedStore::Head& stored,
                                                                 const Runtime& how,
                                                                 std::span<const Router> peers) const {
  return {stored.file_note, edition_of(stored_contents(stored, peers), kStoredFile, how, peers).replayer};
}

std::optional<routing::RouteTexts> LiveRouter::State::accepted_texts() {
  std::unique_lock lock(committing);
  const SharedStore::Head stored = head;
  const bool is_served = !taught_file.empty() && (shared == nullptr || taught_file == stored.file);
  const Router in_use = view()->result.file->router();
  lock.unlock();
  return is_served ? live::route_texts_of(in_use)
                   : live::accepted_texts(store, options.name, stored, {&in_use, 1});
}

std::optional<Entry> LiveRouter::State::renaming_for(const FileVersion& next,
                                                     const std::optional<routing::RouteTexts>& accepted,
                                                     const live::ResolvedLog& resolved, Occasion occasion) {
  // Whatever an earlier release had set aside with this very file stays so.
  if (!accepted && !resolved.log.empty() && live::was_last_served(store, options.name, next.name))
    return std::nullopt;
  std::optional<StoredChange> renaming = live::renaming_entry(
      accepted, live::route_texts_of(next.replayer.file().router()), resolved, options.name,
      occasion == Occasion::kStart ? options.overrides : StartOverrides(), shared != nullptr, used_overrides);
  if (!renaming) return std::nullopt;
  return Entry{.time = record_time(), .change = *std::move(renaming)};
}

}  // namespace turnout::serving
