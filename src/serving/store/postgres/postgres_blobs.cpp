#include <fmt/core.h>

#include "serving/store/postgres/postgres_store.h"
#include "serving/store/sql_rows.h"

namespace turnout::serving::postgres {
namespace {

ByteSink chunk_writer(Connection& connection, const std::string& content) {
  return [&connection, content, number = std::int64_t{0}](std::string_view chunk) mutable {
    connection.query("INSERT INTO turnout.chunks VALUES ($1, $2, $3)",
                     {content, number++, Value::of_bytes(chunk)});
  };
}

void insert_row(Connection& connection, const Blob& blob) {
  connection.query("INSERT INTO turnout.blobs VALUES ($1, $2, $3, $4, $5, $6)",
                   {blob.router, blob.name, static_cast<std::int64_t>(blob.kind), blob.note, blob.version,
                    as_limit(blob.size)});
}

// Begins a transaction in which nobody else puts that blob, and takes its row out.
Result begin_replacing(Connection& connection, const std::string& router, const std::string& name) {
  connection.timeout = Connection::kLongTimeout;
  connection.execute("BEGIN");
  connection.query("SELECT pg_advisory_xact_lock($1)", {lock_key("blob " + router + " " + name)});
  return connection.query("DELETE FROM turnout.blobs WHERE router = $1 AND name = $2 RETURNING version",
                          {router, name});
}

}  // namespace

void write_chunks(Connection& connection, const std::string& content, Pieces pieces) {
  const ByteSink write = chunk_writer(connection, content);
  std::string chunk;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const std::string_view part = piece.substr(0, kChunkBytes - chunk.size());
      chunk += part;
      piece.remove_prefix(part.size());
      if (chunk.size() < kChunkBytes) continue;
      write(chunk);
      chunk.clear();
    }
  }
  if (!chunk.empty()) write(chunk);
}

void drop_chunks(Connection& connection, const Result& contents) {
  for (const Row& row : contents.rows)
    connection.query("DELETE FROM turnout.chunks WHERE content = $1", {row.text(0)});
}

// A content's chunks never change, so they need not be read in one transaction.
bool read_chunks(Pool& pool, const std::string& content, std::uint64_t size, const ByteSink& sink) {
  for (std::uint64_t number = 0; number * kChunkBytes < size; ++number) {
    const Result found = pool.query("SELECT bytes FROM turnout.chunks WHERE content = $1 AND number = $2",
                                    {content, as_limit(number)}, Connection::kLongTimeout);
    if (found.rows.empty()) return false;
    sink(found.rows[0].text(0));
  }
  return true;
}

void add_blob_on(Connection& connection, const Blob& blob, const std::function<void(const ByteSink&)>& read) {
  read(chunk_writer(connection, blob.version));
  insert_row(connection, blob);
}

void drop_snapshots_on(Connection& connection, const std::string& router) {
  drop_chunks(connection,
              connection.query("DELETE FROM turnout.blobs WHERE router = $1 AND kind = $2 RETURNING version",
                               {router, static_cast<std::int64_t>(BlobKind::kSnapshot)}));
}

std::optional<Blob> PostgresStore::put_blob(Blob blob, Pieces pieces,
                                            const std::optional<std::string>& if_version) {
  blob.version = unique_id();
  blob.size = size_of(pieces);
  bool is_stored = false;
  write([&](Connection& connection) {
    const Result before = begin_replacing(connection, blob.router, blob.name);
    const std::string version = before.rows.empty() ? "" : before.rows[0].text(0);
    is_stored = version == blob.version;  // by a try whose answer was lost
    if (is_stored || if_version.value_or(version) != version) return connection.execute("ROLLBACK");
    drop_chunks(connection, before);
    write_chunks(connection, blob.version, pieces);
    insert_row(connection, blob);
    connection.execute("COMMIT");
    is_stored = true;
  });
  return is_stored ? std::optional(std::move(blob)) : std::nullopt;
}

std::optional<Blob> PostgresStore::find_blob(const std::string& router, const std::string& name) {
  const Result found =
      pool_.query(fmt::format("SELECT {} FROM turnout.blobs WHERE router = $1 AND name = $2", kBlobColumns),
                  {router, name});
  return found.rows.empty() ? std::nullopt : std::optional(blob_in(found.rows[0]));
}

bool PostgresStore::read_blob(const Blob& blob, const ByteSink& sink) {
  return read_chunks(pool_, blob.version, blob.size, sink);
}

void PostgresStore::drop_blob(const std::string& router, const std::string& name) {
  pool_.run([&](Connection& connection) {
    drop_chunks(connection, begin_replacing(connection, router, name));
    connection.execute("COMMIT");
  });
}

std::vector<Blob> PostgresStore::blobs() {
  return pool_.query(fmt::format("SELECT {} FROM turnout.blobs ORDER BY router, name", kBlobColumns))
      .map(blob_in<Row>);
}

}  // namespace turnout::serving::postgres
