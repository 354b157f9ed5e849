#pragma once

#include "serving/store/store.h"

namespace turnout::test {

// Keeps nothing. A test overrides the calls that it is about.
class NullStore : public Store {
 public:
  Entry append(const std::string&, Entry entry) override { return entry; }
  std::vector<Entry> entries(const std::string&, std::int64_t) override { return {}; }
  std::vector<std::string> routers() override { return {}; }
  void rename_router(const std::string&, const std::string&) override {}
  std::optional<Blob> put_blob(Blob blob, Pieces, const std::optional<std::string>&) override { return blob; }
  std::optional<Blob> find_blob(const std::string&, const std::string&) override { return {}; }
  bool read_blob(const Blob&, const ByteSink&) override { return false; }
  void drop_blob(const std::string&, const std::string&) override {}
  std::vector<Blob> blobs() override { return {}; }
  void log(std::span<const LoggedDecision>) override {}
  std::optional<LoggedDecision> decision(const std::string&) override { return {}; }
  std::vector<LoggedDecision> decisions(const DecisionQuery&) override { return {}; }
  void mark_reviewed(const std::string&, bool) override {}
  std::map<std::string, RouteTraffic> traffic(const std::string&, std::int64_t) override { return {}; }
  void forget_decisions(std::int64_t, std::size_t) override {}
  void pin(std::span<const Pin>) override {}
  std::optional<Pin> pinned(const std::string&) override { return {}; }
  void forget_pins(std::int64_t, std::size_t) override {}
  Erased count(const Erasure&) override { return {}; }
  Erased erase(const Erasure&) override { return {}; }
  bool purge() override { return true; }
};

}  // namespace turnout::test
