#pragma once

#include "serving/store/null_store.h"

namespace turnout::test {

// Passes on to a real store the calls that a LiveRouter depends on.
class ForwardingStore : public NullStore {
 public:
  explicit ForwardingStore(std::unique_ptr<Store> store) : real(std::move(store)) {}

  Entry append(const std::string& router, Entry entry) override {
    return real->append(router, std::move(entry));
  }
  Entry append_with_blob(const std::string& router, Entry entry, Blob blob, Pieces pieces) override {
    return real->append_with_blob(router, std::move(entry), std::move(blob), pieces);
  }
  std::vector<Entry> entries(const std::string& router, std::int64_t after) override {
    return real->entries(router, after);
  }
  std::vector<std::string> routers() override { return real->routers(); }
  void rename_router(const std::string& from, const std::string& to) override {
    real->rename_router(from, to);
  }
  std::optional<Blob> put_blob(Blob blob, Pieces pieces,
                               const std::optional<std::string>& if_version) override {
    return real->put_blob(std::move(blob), pieces, if_version);
  }
  std::optional<Blob> find_blob(const std::string& router, const std::string& name) override {
    return real->find_blob(router, name);
  }
  bool read_blob(const Blob& blob, const ByteSink& sink) override { return real->read_blob(blob, sink); }
  void drop_blob(const std::string& router, const std::string& name) override {
    real->drop_blob(router, name);
  }
  std::vector<Blob> blobs() override { return real->blobs(); }
  Erased count(const Erasure& erasure) override { return real->count(erasure); }
  Erased erase(const Erasure& erasure) override { return real->erase(erasure); }
  bool purge() override { return real->purge(); }

  std::unique_ptr<Store> real;
};

}  // namespace turnout::test
