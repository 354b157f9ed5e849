#include "serving/store/sqlite/sqlite_schema.h"

#include <array>

namespace turnout::serving::sqlite {
namespace {

constexpr std::array kChangeMigrations{R"(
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
constexpr std::array kDecisionMigrations{R"(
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
)"};
constexpr std::array kPinMigrations{R"(
  CREATE TABLE pins (key TEXT PRIMARY KEY, time INTEGER NOT NULL, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX pins_by_time ON pins (time);
)"};

}  // namespace

constinit const Schema changes_schema{0x546f4368, kChangeMigrations};      // "ToCh"
constinit const Schema decisions_schema{0x546f4465, kDecisionMigrations};  // "ToDe"
constinit const Schema pins_schema{0x546f5069, kPinMigrations};            // "ToPi"

}  // namespace turnout::serving::sqlite
