// Routers on their way between files, stores and memory. None is ever copied whole, and none touches a disk.
#pragma once

#include <functional>

#include "serving/live/replay/apply_entry.h"
#include "serving/store/shared_store.h"

namespace turnout::serving::live {

// Gives all of a router's bytes to the sink, or returns false if it has been replaced meanwhile.
using Feed = std::function<bool(const ByteSink& sink)>;
Feed feed_of(Store& store, const Blob& blob);
// For a router's file or refit in a shared store.
Feed feed_of(SharedStore& store, const std::string& router, const std::string& key);

// Returns nothing if the bytes that `load` reads are at fault. A fault of the store is passed on.
template <typename Load>
auto unless_damaged(const Load& load) -> decltype(load()) {
  try {
    return load();
  } catch (const StoreError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Joins the chunks. Errors call the bytes `name`. Weights that a peer's bundle has too are shared with that.
std::optional<Safetensors> assemble(const Feed& feed, const std::string& name, std::span<const Router> peers,
                                    std::optional<std::uint64_t> size = {});
Safetensors read_contents(const std::filesystem::path& file, std::span<const Router> peers);
std::optional<Safetensors> read_contents(Store& store, const Blob& blob, std::span<const Router> peers);

// These leave out the model, which is the router file's.
Safetensors serialize(const ReplayState& state);
ReplayState deserialize(const Safetensors& contents, const std::string& name, const RouterFile& file);

// Parses stored remarks. Stores of earlier releases have them in the note of a shared store's refit.
PersistentVector<Remark> remarks_in(const std::string& text);

}  // namespace turnout::serving::live
