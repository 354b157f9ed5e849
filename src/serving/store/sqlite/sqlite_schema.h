// The schemas of the three databases of a store. docs/architecture.md describes their tables.
#pragma once

#include <array>

#include "serving/store/sqlite/sqlite.h"

namespace turnout::serving::sqlite {

inline constexpr std::array kChangeMigrations{R"(
  CREATE TABLE changes (
    router TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL, key TEXT NOT NULL,
    waits INTEGER NOT NULL, change TEXT NOT NULL, UNIQUE (router, number));
  CREATE TRIGGER append_only BEFORE DELETE ON changes
    BEGIN SELECT RAISE(ABORT, 'changes are never deleted'); END;
)",
                                              R"(
  CREATE TABLE blobs (
    router TEXT NOT NULL, name TEXT NOT NULL, kind INTEGER NOT NULL, note TEXT NOT NULL, version TEXT NOT NULL,
    size INTEGER NOT NULL, bytes BLOB, UNIQUE (router, name));
)"};
inline constexpr std::array kDecisionMigrations{R"(
  CREATE TABLE decisions (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, request_id TEXT NOT NULL, time INTEGER NOT NULL,
    router TEXT NOT NULL, version TEXT NOT NULL, route TEXT, first_candidate TEXT NOT NULL,
    verdict INTEGER NOT NULL, confidence REAL NOT NULL, in_scope REAL NOT NULL, doubtful INTEGER NOT NULL,
    reviewed INTEGER NOT NULL, text_key INTEGER, messages INTEGER NOT NULL, candidates TEXT NOT NULL,
    request TEXT);
  CREATE INDEX by_time ON decisions (time);
  CREATE INDEX by_text ON decisions (text_key, router, doubtful, reviewed) WHERE text_key IS NOT NULL;
)",
                                                R"(
  ALTER TABLE decisions ADD COLUMN gateway TEXT;
  CREATE TABLE pins (key TEXT PRIMARY KEY, time INTEGER NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX pins_by_time ON pins (time);
)",
                                                R"(
  ALTER TABLE decisions ADD COLUMN confined INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX confined_decisions ON decisions (position) WHERE confined;
  ALTER TABLE pins RENAME TO unmoved_pins;
)",
                                                R"(
  ALTER TABLE decisions ADD COLUMN certainty REAL;
  ALTER TABLE decisions ADD COLUMN declined TEXT;
  ALTER TABLE decisions ADD COLUMN doubt INTEGER;
)",
                                                R"(
  ALTER TABLE decisions ADD COLUMN sampled_fit TEXT;
  ALTER TABLE decisions ADD COLUMN skipped INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE decisions ADD COLUMN own_routes INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE decisions ADD COLUMN answer TEXT;
  CREATE INDEX sampled_decisions ON decisions (router, position) WHERE sampled_fit IS NOT NULL;
  CREATE TABLE spend (
    day INTEGER NOT NULL, writer TEXT NOT NULL, model TEXT NOT NULL, route TEXT NOT NULL, key TEXT NOT NULL,
    best_model TEXT NOT NULL, shadow INTEGER NOT NULL, first_time INTEGER NOT NULL,
    last_time INTEGER NOT NULL, requests INTEGER NOT NULL, estimated_requests INTEGER NOT NULL,
    unpriced_requests INTEGER NOT NULL, input_tokens INTEGER NOT NULL, cached_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL, cost INTEGER NOT NULL, estimated_cost INTEGER NOT NULL,
    compared_requests INTEGER NOT NULL, routed_cost INTEGER NOT NULL, baseline_cost INTEGER NOT NULL,
    cache_loss INTEGER NOT NULL,
    PRIMARY KEY (day, writer, model, route, key, best_model, shadow)) WITHOUT ROWID;
)"};
inline constexpr std::array kPinMigrations{R"(
  CREATE TABLE pins (key TEXT PRIMARY KEY, time INTEGER NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX pins_by_time ON pins (time);
)"};

inline constexpr Schema kChangesSchema{0x546f4368, kChangeMigrations};      // "ToCh"
inline constexpr Schema kDecisionsSchema{0x546f4465, kDecisionMigrations};  // "ToDe"
inline constexpr Schema kPinsSchema{0x546f5069, kPinMigrations};            // "ToPi"

}  // namespace turnout::serving::sqlite
