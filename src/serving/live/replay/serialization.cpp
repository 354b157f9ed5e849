#include "serving/live/replay/serialization.h"

#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/fail.h"
#include "base/file.h"
#include "routing/format/router_file.h"
#include "routing/router/loading.h"
#include "routing/router/view.h"

namespace turnout::serving::live {
namespace {

constexpr const char* kRemarks = "remarks";

TensorMap weights_of(std::span<const Router> peers) {
  TensorMap weights;
  for (const Router& peer : peers) {
    if (peer.info().bundled)
      add_with_prefix(weights, "bundle.weights.", routing::model_of(peer)->model.backend->files().tensors);
  }
  return weights;
}

// The remarks are stored too, so that whoever loads the router need not replay the lessons that it covers.
std::string text_of(const PersistentVector<Remark>& remarks) {
  std::ostringstream text;
  for (const Remark& remark : remarks.from(0))
    text << remark.lesson << ' ' << remark.is_set_aside << ' ' << std::quoted(remark.reason) << '\n';
  return text.str();
}

}  // namespace

Feed feed_of(Store& store, const Blob& blob) {
  return [&store, blob](const ByteSink& sink) { return store.read_blob(blob, sink); };
}

Feed feed_of(SharedStore& store, const std::string& router, const std::string& key) {
  return [&store, router, key](const ByteSink& sink) {
    return store.read_router(router, key, sink).has_value();
  };
}

std::optional<Safetensors> assemble(const Feed& feed, const std::string& name, std::span<const Router> peers,
                                    std::optional<std::uint64_t> size) try {
  SafetensorsAssembler assembler(size, weights_of(peers));
  if (!feed([&](std::string_view chunk) { assembler.add(chunk); })) return std::nullopt;
  return std::move(assembler).finish();
} catch (const DamagedFile& error) {
  routing::refuse_damaged_router(DamagedFile(fmt::format("{}: {}", name, error.what())));
}

Safetensors read_contents(const std::filesystem::path& file, std::span<const Router> peers) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(file, error);
  if (error) fail("{}: cannot open: {}; check the path", file.string(), error.message());
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail("{}: cannot open: {}; check the path", file.string(), system_error_text());
  const auto feed = [&](const ByteSink& sink) {
    for (std::string chunk(kChunkBytes, '\0'); stream.read(chunk.data(), kChunkBytes).gcount() > 0;)
      sink(std::string_view(chunk).substr(0, stream.gcount()));
    return true;
  };
  return *assemble(feed, file, peers, size);
}

std::optional<Safetensors> read_contents(Store& store, const Blob& blob, std::span<const Router> peers) {
  return assemble(feed_of(store, blob), "the store's " + blob.name, peers, blob.size);
}

Safetensors serialize(const ReplayState& state) {
  Safetensors contents = routing::router_contents(state.router, {});
  if (state.remarks.empty()) return contents;
  contents.tensors[kRemarks] = Tensor::of_text(text_of(state.remarks));
  contents.metadata["checksum"] = content_checksum(contents);
  return contents;
}

ReplayState deserialize(const Safetensors& contents, const std::string& name, const RouterFile& file) {
  ReplayState state{routing::router_from(contents, name, file.router())};
  if (const auto found = contents.tensors.find(kRemarks); found != contents.tensors.end())
    state.remarks = remarks_in(std::string(found->second.bytes));
  return state;
}

PersistentVector<Remark> remarks_in(const std::string& text) {
  PersistentVector<Remark> remarks;
  std::istringstream lines(text);
  for (Remark remark{}; lines >> remark.lesson >> remark.is_set_aside >> std::quoted(remark.reason);)
    remarks.push_back(remark);
  return remarks;
}

}  // namespace turnout::serving::live
