// docs/architecture.md describes the tables.
#include <array>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/store/postgres/postgres_store.h"

namespace turnout::serving {
namespace postgres {
namespace {

// The first makes version 1 from nothing, and each further one the next version. None may ever be changed.
constexpr std::array kMigrations{R"(
  CREATE TABLE turnout.version (number bigint NOT NULL);
  INSERT INTO turnout.version VALUES (0);

  CREATE TABLE turnout.routers (
    name text COLLATE "C" PRIMARY KEY, last bigint NOT NULL DEFAULT 0, ticket text NOT NULL DEFAULT '',
    rewrites bigint NOT NULL DEFAULT 0, file text NOT NULL DEFAULT '', file_note text NOT NULL DEFAULT '',
    fit text NOT NULL DEFAULT '', files_had text[] NOT NULL DEFAULT '{}');
  CREATE TABLE turnout.changes (
    router text COLLATE "C", number bigint, time bigint NOT NULL, key text NOT NULL, waits boolean NOT NULL,
    change text NOT NULL, ticket text NOT NULL, PRIMARY KEY (router, number));
  CREATE TABLE turnout.files (
    router text COLLATE "C", is_fit boolean, key text NOT NULL, note text NOT NULL, bytes bytea NOT NULL,
    PRIMARY KEY (router, is_fit));
  ALTER TABLE turnout.files ALTER bytes SET STORAGE EXTERNAL;

  CREATE TABLE turnout.log_end (
    one boolean PRIMARY KEY CHECK (one), position bigint NOT NULL, bytes bigint NOT NULL,
    erased bigint[] NOT NULL, erased_until bigint NOT NULL);
  INSERT INTO turnout.log_end VALUES (true, 0, 0, '{}', 0);
  CREATE TABLE turnout.decisions (
    position bigint PRIMARY KEY, bytes_before bigint NOT NULL, time bigint NOT NULL,
    id text COLLATE "C" NOT NULL UNIQUE, request_id text NOT NULL, router text COLLATE "C" NOT NULL,
    version text NOT NULL, route text, first_candidate text NOT NULL, verdict smallint NOT NULL,
    confidence real NOT NULL, in_scope real NOT NULL, doubtful boolean NOT NULL, reviewed boolean NOT NULL,
    candidates text NOT NULL, gateway text, text_key bigint, message_keys bigint[], request text);
  CREATE INDEX decisions_by_time ON turnout.decisions (time);
  CREATE INDEX decisions_by_text ON turnout.decisions (text_key, router, position) WHERE text_key IS NOT NULL;

  CREATE TABLE turnout.pins (key text COLLATE "C" PRIMARY KEY, time bigint NOT NULL, value text NOT NULL);
  CREATE INDEX pins_by_time ON turnout.pins (time);
)",
                                 R"(
  CREATE TABLE turnout.chunks (
    content text COLLATE "C", number bigint, bytes bytea NOT NULL, PRIMARY KEY (content, number));
  ALTER TABLE turnout.chunks ALTER bytes SET STORAGE EXTERNAL;
  CREATE TABLE turnout.blobs (
    router text COLLATE "C", name text COLLATE "C", kind smallint NOT NULL, note text NOT NULL,
    version text NOT NULL, size bigint NOT NULL, PRIMARY KEY (router, name));

  ALTER TABLE turnout.files RENAME TO whole_files;
  ALTER INDEX turnout.files_pkey RENAME TO whole_files_pkey;
  CREATE TABLE turnout.files (
    router text COLLATE "C", is_fit boolean, key text NOT NULL, note text NOT NULL, content text NOT NULL,
    size bigint NOT NULL, PRIMARY KEY (router, is_fit));
  INSERT INTO turnout.files
    SELECT router, is_fit, key, note, is_fit || ' ' || router, length(bytes) FROM turnout.whole_files;
  INSERT INTO turnout.chunks
    SELECT is_fit || ' ' || router, start / 1048576, substring(bytes FROM start + 1 FOR 1048576)
    FROM turnout.whole_files, generate_series(0, length(bytes) - 1, 1048576) AS start;
  DROP TABLE turnout.whole_files;

  ALTER TABLE turnout.log_end DROP erased, DROP erased_until, ADD erasures text NOT NULL DEFAULT '';
  CREATE TABLE turnout.erasures (change text COLLATE "C" PRIMARY KEY, until bigint NOT NULL, stage smallint NOT NULL);
  CREATE INDEX erasures_by_time ON turnout.erasures (until);

  ALTER TABLE turnout.decisions DROP message_keys, ADD confined boolean NOT NULL DEFAULT false;
  CREATE INDEX confined_decisions ON turnout.decisions (position) WHERE confined;

  -- The planner's statistics would keep samples of the texts. Setting a column's type discards those it has.
  ALTER TABLE turnout.decisions ALTER request TYPE text, ALTER request SET STATISTICS 0;
  ALTER TABLE turnout.changes ALTER change TYPE text, ALTER change SET STATISTICS 0;
  ALTER TABLE turnout.chunks ALTER bytes SET STATISTICS 0;

  -- Its rows are read as rows of its parent. It has no index, so a row needs no room beyond its empty pages.
  CREATE TABLE turnout.spare_changes () INHERITS (turnout.changes) WITH (vacuum_truncate = off);
  ALTER TABLE turnout.routers SET (fillfactor = 50);
)",
                                 R"(
  ALTER TABLE turnout.decisions ADD certainty real, ADD declined text, ADD doubt smallint;
)",
                                 R"(
  ALTER TABLE turnout.decisions ADD sampled_fit text, ADD skipped boolean NOT NULL DEFAULT false,
    ADD own_routes boolean NOT NULL DEFAULT false, ADD answer text;
  CREATE INDEX sampled_decisions ON turnout.decisions (router, position) WHERE sampled_fit IS NOT NULL;
  CREATE TABLE turnout.spend (
    day bigint NOT NULL, writer text COLLATE "C" NOT NULL, model text COLLATE "C" NOT NULL,
    route text COLLATE "C" NOT NULL, key text COLLATE "C" NOT NULL, best_model text COLLATE "C" NOT NULL,
    shadow boolean NOT NULL, first_time bigint NOT NULL, last_time bigint NOT NULL, requests bigint NOT NULL,
    estimated_requests bigint NOT NULL, unpriced_requests bigint NOT NULL, input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL, output_tokens bigint NOT NULL, cost bigint NOT NULL,
    estimated_cost bigint NOT NULL, compared_requests bigint NOT NULL, routed_cost bigint NOT NULL,
    baseline_cost bigint NOT NULL, cache_loss bigint NOT NULL,
    PRIMARY KEY (day, writer, model, route, key, best_model, shadow));
)"};

constexpr std::int64_t kSchemaLock = 0x7475726e6f757400;  // "turnout"

}  // namespace

void migrate_schema(Connection& connection) {
  connection.timeout = Connection::kLongTimeout;
  connection.execute("BEGIN");
  connection.query("SELECT pg_advisory_xact_lock($1)", {kSchemaLock});
  // to_regclass() would answer from a cache that the wait for the lock has left stale.
  const Result facts = connection.query(R"(
    SELECT current_setting('server_encoding'), EXISTS (SELECT FROM pg_namespace WHERE nspname = 'turnout'),
      EXISTS (SELECT FROM pg_tables WHERE schemaname = 'turnout' AND tablename = 'version'))");
  const Row& fact = facts.rows.at(0);
  if (const std::string encoding = fact.text(0); encoding != "UTF8" && encoding != "SQL_ASCII") {
    fail<StoreError>("PostgreSQL: the database's encoding is {}; make one with `createdb --encoding UTF8`",
                     printable(encoding));
  }
  if (fact.integer(1) == 0) connection.execute("CREATE SCHEMA turnout");
  const std::int64_t version =
      fact.integer(2) == 0
          ? 0
          : connection.query("SELECT max(number) FROM turnout.version").rows.at(0).integer(0);
  const std::int64_t latest = std::ssize(kMigrations);
  if (version < 0 || version > latest) {
    fail<StoreError>(
        "PostgreSQL: the store has schema version {}, and this release reads up to {}; upgrade turnout",
        version, latest);
  }
  for (const char* migration : std::span(kMigrations).subspan(version)) connection.execute(migration);
  if (version < latest) connection.query("UPDATE turnout.version SET number = $1", {latest});
  connection.execute("COMMIT");
}

PostgresStore::PostgresStore(const std::string& url, const Log& log) : health_(log), pool_(url, log) {
  pool_.run(migrate_schema);
  maintain_spare_table();
}

// A small write may fit into what a table already has, so one that succeeds among failures shows no room.
void PostgresStore::write(const std::function<void(Connection&)>& work) {
  constexpr std::int64_t kCalmMilliseconds = 2000;
  try {
    pool_.run(work);
  } catch (const StoreFull& error) {
    last_full_ = record_time();
    health_.note_full(error.what());
    throw;
  }
  if (record_time() - last_full_ > kCalmMilliseconds) health_.note_room();
}

}  // namespace postgres

std::unique_ptr<SharedStore> open_postgres_store(const std::string& url, const Store::Log& log) {
  return std::make_unique<postgres::PostgresStore>(url, log);
}

}  // namespace turnout::serving
