#include "serving/store/sqlite/sqlite_pins.h"

#include "serving/store/encoding.h"
#include "serving/store/sqlite/sqlite_schema.h"

namespace turnout::serving::sqlite {

Pins::Pins(const std::string& file) : database_(file, pins_schema) {
  database_.execute("PRAGMA synchronous = NORMAL");
}

void Pins::pin(std::span<const Pin> pins) {
  const std::scoped_lock lock(mutex_);
  Transaction transaction(database_);
  Statement upsert(database_,
                   "INSERT INTO pins VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET time = ?2, value "
                   "= ?3 WHERE time <= ?2");
  for (const Pin& one : pins) upsert.with(one.key, one.time, one.value).step();
  transaction.commit();
}

std::optional<Pin> Pins::pinned(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  Statement row(database_, "SELECT time, value FROM pins WHERE key = ?");
  return row.with(key).step() ? std::optional(Pin{key, row.integer(0), row.text(1)}) : std::nullopt;
}

void Pins::forget(std::int64_t before, std::size_t max_rows) {
  const std::scoped_lock lock(mutex_);
  Statement(database_, "DELETE FROM pins WHERE time < ?").with(before).step();
  Statement(database_,
            "DELETE FROM pins WHERE key IN (SELECT key FROM pins ORDER BY time DESC LIMIT -1 OFFSET ?)")
      .with(as_limit(max_rows))
      .step();
}

void Pins::pin_durably(std::span<const Pin> pins) {
  pin(pins);
  const std::scoped_lock lock(mutex_);
  database_.execute("PRAGMA wal_checkpoint(FULL)");
}

}  // namespace turnout::serving::sqlite
