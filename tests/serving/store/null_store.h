#pragma once

#include "serving/store/store.h"

namespace turnout::test {

// Keeps nothing. A test overrides the calls that it is about.
class NullStore : public serving::Store {
 public:
  serving::Entry append(const std::string&, serving::Entry entry) override { return entry; }
  std::vector<serving::Entry> entries(const std::string&, std::int64_t) override { return {}; }
  serving::LogSummary summary(const std::string&) override { return {}; }
  std::vector<std::string> routers() override { return {}; }
  void rename_router(const std::string&, const std::string&) override {}
  std::optional<serving::Blob> put_blob(serving::Blob blob, serving::Pieces,
                                        const std::optional<std::string>&) override {
    return blob;
  }
  std::optional<serving::Blob> find_blob(const std::string&, const std::string&) override { return {}; }
  bool read_blob(const serving::Blob&, const serving::ByteSink&) override { return false; }
  void drop_blob(const std::string&, const std::string&) override {}
  std::vector<serving::Blob> blobs() override { return {}; }
  void log(std::span<const serving::LoggedDecision>) override {}
  void log_answers(std::span<const serving::LateAnswer>) override {}
  std::optional<serving::LoggedDecision> decision(const std::string&) override { return {}; }
  std::vector<serving::LoggedDecision> decisions(const serving::DecisionQuery&) override { return {}; }
  void mark_reviewed(const std::string&, bool) override {}
  std::vector<serving::SampledDecision> sample(const std::string&, std::size_t) override { return {}; }
  void mark_skipped(const std::string&, bool) override {}
  std::map<std::string, serving::RouteTraffic> traffic(const std::string&, std::int64_t) override {
    return {};
  }
  bool trim_decisions(std::int64_t, std::size_t, std::uint64_t) override { return false; }
  void put_spend(std::span<const serving::SpendRow>) override {}
  std::vector<serving::SpendRow> spend(std::int64_t, std::int64_t) override { return {}; }
  void forget_spend(std::int64_t) override {}
  void pin(std::span<const serving::Pin>) override {}
  std::optional<serving::Pin> pinned(const std::string&) override { return {}; }
  void forget_pins(std::int64_t, std::size_t) override {}
  Erased count(const serving::Erasure&) override { return {}; }
  Erased erase(const serving::Erasure&) override { return {}; }
  bool purge() override { return true; }
};

}  // namespace turnout::test
