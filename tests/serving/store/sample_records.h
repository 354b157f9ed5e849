#pragma once

#include <gtest/gtest.h>

#include "serving/store/store.h"

namespace turnout::test {

inline serving::Entry feedback(const Request& request) {
  return {.change = {.request = request, .route = "billing"}};
}

inline serving::LoggedDecision logged(const std::string& id, const std::optional<Request>& request = {},
                                      Verdict verdict = Verdict::kAmbiguous,
                                      std::int64_t time = serving::record_time()) {
  return {.id = id,
          .time = time,
          .router = "main",
          .request = request,
          .route = verdict == Verdict::kRouted ? std::optional("billing") : std::nullopt,
          .verdict = verdict,
          .confidence = 0.9F,
          .candidates = {{"billing", 0.9F}, {"travel", 0.1F}},
          .certainty = 0.85F};
}

// What each folder of tests/fixtures/stores holds: every kind of change and every field.
inline std::vector<serving::Entry> every_entry() {
  using Kind = serving::StoredChange::Kind;
  const Request chat({{"system", "be \"brief\""}, {"user", std::string("caf\xc3\xa9\0!", 7)}});
  const std::vector<serving::StoredChange> changes{
      {.request = chat, .route = "billing", .decision = "d1", .overruled = {"", "travel"}, .was_wrong = true},
      {.request = "of no route"},
      {.kind = Kind::kRemoveExample, .request = "an old one"},
      {.kind = Kind::kRoute,
       .details = {"travel", "trips", 0.75, {"book: a trip"}, "desk", "small-model", R"({"a":1})"},
       .examples = {"a flight", "a hotel"},
       .route_existed = true},
      {.kind = Kind::kRemoveRoute, .route = "travel"},
      {.kind = Kind::kSwitchOff, .route = "billing"},
      {.kind = Kind::kSwitchOn, .route = "billing"},
      {.kind = Kind::kApprove, .entries = {1}},
      {.kind = Kind::kUndo, .entries = {2, 3}},
      {.kind = Kind::kRollBack, .version = "0123456789abcdef.4"},
      {.kind = Kind::kFreeze},
      {.kind = Kind::kThaw},
      {.kind = Kind::kRefit, .entries = {12}, .version = "fedcba9876543210"},
      {.kind = Kind::kErase, .erased = INT64_MIN + 1}};
  std::vector<serving::Entry> entries;
  entries.reserve(changes.size());
  for (const serving::StoredChange& change : changes) {
    const std::int64_t number = std::ssize(entries) + 1;
    entries.push_back({number, 1'700'000'000'000 + number, number == 1 ? "app" : "", number == 1, change});
  }
  return entries;
}

inline std::vector<serving::LoggedDecision> decisions_of_v1() {
  return {{"d1",
           "r-7",
           1'700'000'000'000,
           "main",
           "0123456789abcdef.0",
           Request("a refund"),
           {},
           Verdict::kAmbiguous,
           0.4F,
           0.7F,
           {{"billing", 0.4F}, {"travel", 0.3F}},
           false,
           1},
          {"d2",
           "",
           1'700'000'000'001,
           "main",
           "0123456789abcdef.2",
           {},
           "travel",
           Verdict::kRouted,
           0.99F,
           1,
           {{"travel", 0.99F}},
           true,
           2},
          {"d3", "", 1'700'000'000'002, "main", "", {}, {}, Verdict::kOutOfScope, 0, 0, {}, false, 3}};
}

inline std::vector<serving::LoggedDecision> every_decision() {
  std::vector<serving::LoggedDecision> decisions = decisions_of_v1();
  decisions[1].gateway = {"local", "small-model", "route", true};
  decisions[2].gateway.emplace();
  return decisions;
}

inline serving::Pin the_pin() {
  return {"00ff", 1'700'000'000'003, "local small-model"};
}

// The kinds and fields that came with SQLite's third schema and PostgreSQL's second, as another router's.
inline std::vector<serving::Entry> later_entries() {
  using Kind = serving::StoredChange::Kind;
  return {
      {1, 1, "", false, {.kind = Kind::kErase, .erased = 5, .digests = {{3, 65535, UINT64_MAX}}}},
      {2, 2, "", false, {.kind = Kind::kRename, .renamed = {{"old", "new"}}}},
      {3, 3, "", false, {.kind = Kind::kRefit, .validation = {{"a bill", "billing"}, {"of no route", {}}}}}};
}

inline serving::LoggedDecision confined_decision() {
  return {
      .id = "d4",
      .router = "later",
      .position = 4,
      .gateway = serving::Relayed{
          "local", "m", "confined", false, {{"private", "pattern", "card", "input", 3, 9, 0.5, "ab"}, {}}}};
}

// The fields that came with SQLite's fourth schema and PostgreSQL's third, as another router's.
inline std::vector<serving::LoggedDecision> decisions_with_certainty() {
  return {{.id = "d5",
           .router = "certain",
           .route = "travel",
           .verdict = Verdict::kRouted,
           .position = 5,
           .certainty = 0.75F},
          {.id = "d6",
           .router = "certain",
           .candidates = {{"travel", 1}},
           .position = 6,
           .certainty = 0,
           .declined = "travel"},
          {.id = "d7",
           .router = "certain",
           .verdict = Verdict::kAmbiguous,
           .position = 7,
           .certainty = 0,
           .doubt = Doubt::kWithheld}};
}

// The fields that came with SQLite's fifth schema and PostgreSQL's fourth, as another router's.
inline std::vector<serving::LoggedDecision> sampled_decisions() {
  return {{.id = "d8", .router = "sampled", .request = "a bill", .position = 8, .sampled_fit = "f.0"},
          {.id = "d9", .router = "sampled", .position = 9, .sampled_fit = "f.3", .skipped = true},
          {.id = "d10", .router = "sampled", .route = "a tool", .position = 10, .own_routes = true}};
}

inline serving::Entry sample_label() {
  return {1,
          9,
          "",
          false,
          {.request = "a bill", .decision = "d8", .served = serving::Served{"travel", 7, "f.2", "f.0"}}};
}

inline void expect_the_sample(serving::Store& store) {
  EXPECT_EQ(store.decisions({"sampled"}), sampled_decisions());
  EXPECT_EQ(store.entries("sampled"), std::vector{sample_label()});
}

// So did these.
inline serving::LoggedDecision answered_decision() {
  return {.id = "d11",
          .router = "priced",
          .candidates = {{"small", 1, 0.75F, 0.5F}, {"big", 0, 0.F}},
          .position = 11,
          .gateway = serving::Relayed{"cloud", "big", "explore", false, {}, 0.025},
          .answer = serving::Answer{"big", 0.125, true}};
}

inline serving::Entry outcome_entry() {
  return {1,
          9,
          "app",
          true,
          {.kind = serving::StoredChange::Kind::kOutcome,
           .request = "a sum",
           .decision = "d11",
           .outcome = ModelOutcome{"big", 0.5, 0.0, 0.025}}};
}

inline serving::SpendRow spend_row() {
  return {serving::kDayMilliseconds,
          "writer",
          {"small", "a route", "app", "big", true},
          {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, std::int64_t{1} << 40}};
}

inline void expect_spend_and_outcomes(serving::Store& store) {
  EXPECT_EQ(store.decisions({"priced"}), std::vector{answered_decision()});
  EXPECT_EQ(store.entries("priced"), std::vector{outcome_entry()});
  EXPECT_EQ(store.spend(0, INT64_MAX),
            (std::vector<serving::SpendRow>{{0, "", spend_row().group, spend_row().totals}}));
}

inline void add_every_record(serving::Store& store) {
  for (const serving::Entry& entry : every_entry()) store.append("main", entry);
  for (const serving::Entry& entry : later_entries()) store.append("later", entry);
  store.log(every_decision());
  store.log(std::vector{confined_decision()});
  store.log(decisions_with_certainty());
  store.log(sampled_decisions());
  store.append("sampled", sample_label());
  store.log(std::vector{answered_decision()});
  store.append("priced", outcome_entry());
  store.put_spend(std::vector{spend_row()});
  store.pin(std::vector{the_pin()});
  store.put_blob({"", "plain", serving::BlobKind::kPlain, "a note"}, std::string("\0\xff", 2));
  store.put_blob({"main", "file", serving::BlobKind::kRouterFile}, "a router");
}

inline void expect_every_record(serving::Store& store) {
  EXPECT_EQ(store.entries("main"), every_entry());
  EXPECT_EQ(store.entries("later"), later_entries());
  EXPECT_EQ(store.decisions({"main"}), every_decision());
  EXPECT_EQ(store.decisions({.router = "later", .confined = true}), std::vector{confined_decision()});
  EXPECT_TRUE(store.decisions({.router = "main", .confined = true}).empty());
  EXPECT_EQ(store.pinned("00ff"), the_pin());
  const auto [plain, bytes] = store.whole_blob("", "plain").value();
  EXPECT_EQ(plain.note, "a note");
  EXPECT_EQ(bytes, std::string("\0\xff", 2));
  EXPECT_EQ(store.whole_blob("main", "file").value().second, "a router");
}

}  // namespace turnout::test
