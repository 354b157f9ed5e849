#pragma once

#include "serving/store/null_store.h"

namespace turnout::test {

// Passes on to a real store the calls that a LiveRouter depends on.
class ForwardingStore : public NullStore {
 public:
  explicit ForwardingStore(std::unique_ptr<serving::Store> store) : real(std::move(store)) {}

  serving::Entry append(const std::string& router, serving::Entry entry) override {
    return real->append(router, std::move(entry));
  }
  serving::Entry append_with_blob(const std::string& router, serving::Entry entry, serving::Blob blob,
                                  serving::Pieces pieces) override {
    return real->append_with_blob(router, std::move(entry), std::move(blob), pieces);
  }
  std::vector<serving::Entry> entries(const std::string& router, std::int64_t after) override {
    return real->entries(router, after);
  }
  serving::LogSummary summary(const std::string& router) override { return real->summary(router); }
  std::vector<std::string> routers() override { return real->routers(); }
  void rename_router(const std::string& from, const std::string& to) override {
    real->rename_router(from, to);
  }
  std::optional<serving::Blob> put_blob(serving::Blob blob, serving::Pieces pieces,
                                        const std::optional<std::string>& if_version) override {
    return real->put_blob(std::move(blob), pieces, if_version);
  }
  std::optional<serving::Blob> find_blob(const std::string& router, const std::string& name) override {
    return real->find_blob(router, name);
  }
  bool read_blob(const serving::Blob& blob, const serving::ByteSink& sink) override {
    return real->read_blob(blob, sink);
  }
  void drop_blob(const std::string& router, const std::string& name) override {
    real->drop_blob(router, name);
  }
  std::vector<serving::Blob> blobs() override { return real->blobs(); }
  Erased count(const serving::Erasure& erasure) override { return real->count(erasure); }
  Erased erase(const serving::Erasure& erasure) override { return real->erase(erasure); }
  bool purge() override { return real->purge(); }

  std::unique_ptr<serving::Store> real;
};

}  // namespace turnout::test
