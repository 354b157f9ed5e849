#include "serving/store/sqlite/sqlite_changes.h"

#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "serving/store/sql_rows.h"

namespace turnout::serving::sqlite {

Changes::Changes(SyncedDatabase& synced, std::string spare_file, WriteHealth& health)
    : database_(synced.database), mutex_(synced.mutex), spare_(std::move(spare_file)), health_(health) {}

Entry Changes::append(const std::string& router, Entry entry, const Alongside& alongside) {
  const std::scoped_lock lock(mutex_);
  entry.number = last_stored(router) + std::ssize(spare_entries(router)) + 1;
  try {
    Transaction transaction(database_);
    insert_spare_entries();
    insert(router, entry);
    if (alongside) alongside();
    transaction.commit();
    spare_.reset();
  } catch (const StoreFull& error) {
    health_.note_full(error.what());
    if (alongside || !is_urgent(entry) || !spare_.add(router, entry)) throw;
  }
  return entry;
}

void Changes::rename_router(const std::string& from, const std::string& to, const Alongside& alongside) {
  drain_spare_file();
  const std::scoped_lock lock(mutex_);
  if (last_stored(to) > 0)
    fail<StoreError>("the store already has changes to '{}'; choose another name", excerpt(to));
  Transaction transaction(database_);
  Statement(database_, "UPDATE changes SET router = ?2 WHERE router = ?1").with(from, to).step();
  alongside();
  transaction.commit();
}

// They are decoded outside the lock, so that no switch waits for that.
std::vector<Entry> Changes::entries(const std::string& router, std::int64_t after) {
  std::vector<Entry> found;
  std::vector<std::string> changes;
  {
    const std::scoped_lock lock(mutex_);
    Statement rows(database_,
                   "SELECT number, time, key, waits, change FROM changes WHERE router = ? AND number > ? "
                   "ORDER BY number");
    for (rows.with(router, after); rows.step();) {
      found.push_back({rows.integer(0), rows.integer(1), rows.text(2), rows.integer(3) != 0});
      changes.push_back(rows.text(4));
    }
    for (Entry& entry : spare_entries(router)) {
      if (entry.number > after) found.push_back(std::move(entry));
    }
  }
  for (std::size_t place = 0; place < changes.size(); ++place)
    found[place].change = decode_change(std::exchange(changes[place], {}));
  return found;
}

LogSummary Changes::summary(const std::string& router) {
  const std::scoped_lock lock(mutex_);
  LogSummary found;
  Statement rows(database_, fmt::format("SELECT change FROM changes WHERE router = ? AND {}", kIsErasure));
  for (rows.with(router); rows.step();) found.erasures.push_back(decode_change(rows.text(0)));
  found.has_changes = last_stored(router) > std::ssize(found.erasures) || !spare_entries(router).empty();
  return found;
}

std::vector<std::string> Changes::routers() {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> names;
  for (Statement rows(database_, "SELECT DISTINCT router FROM changes"); rows.step();)
    names.insert(rows.text(0));
  for (const SpareFile::Line& line : spare_.lines()) {
    if (line.entry.number == 1) names.insert(line.router);
  }
  return {names.begin(), names.end()};
}

void Changes::drain_spare_file() {
  const std::scoped_lock lock(mutex_);
  Transaction transaction(database_);
  insert_spare_entries();
  transaction.commit();
  if (!spare_.reset()) fail<StoreFull>("the store cannot set its spare file aside; make room on its disk");
}

// The texts are matched outside the lock, so that no switch waits for that.
std::vector<Changes::Rewrite> Changes::find(const Erasure& erasure) {
  constexpr std::int64_t kPageRows = 200;
  std::vector<Rewrite> found;
  for (Rewrite last{"", 0, ""};;) {
    std::vector<Rewrite> page;
    {
      const std::scoped_lock lock(mutex_);
      Statement rows(database_,
                     "SELECT router, number, change FROM changes WHERE (router, number) > (?, ?) "
                     "ORDER BY router, number LIMIT ?");
      for (rows.with(last.router, last.number, kPageRows); rows.step();)
        page.push_back({rows.text(0), rows.integer(1), rows.text(2)});
    }
    if (page.empty()) return found;
    for (const Rewrite& row : page) {
      if (StoredChange change = decode_change(row.change); erasure.erase_from(change))
        found.push_back({row.router, row.number, encode(change)});
    }
    last = std::move(page.back());
  }
}

void Changes::rewrite(std::span<const Rewrite> rewrites) {
  const std::scoped_lock lock(mutex_);
  Transaction transaction(database_);
  Statement update(database_, "UPDATE changes SET change = ?3 WHERE router = ?1 AND number = ?2");
  for (const Rewrite& row : rewrites) update.with(row.router, row.number, row.change).step();
  transaction.commit();
}

void Changes::purge() {
  const std::scoped_lock lock(mutex_);
  database_.purge();
}

std::int64_t Changes::last_stored(const std::string& router) {
  Statement last(database_, "SELECT max(number) FROM changes WHERE router = ?");
  last.with(router).step();
  return last.integer(0);
}

// The entries in the spare file that carry on from the database's last. The database has any others already,
// or was restored from a backup.
std::vector<Entry> Changes::spare_entries(const std::string& router) {
  std::vector<Entry> entries;
  if (spare_.lines().empty()) return entries;
  const std::int64_t last = last_stored(router);
  for (const SpareFile::Line& line : spare_.lines()) {
    if (line.router == router && line.entry.number == last + std::ssize(entries) + 1)
      entries.push_back(line.entry);
  }
  return entries;
}

void Changes::insert(const std::string& router, const Entry& entry) {
  Statement(database_, "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)")
      .with(router, entry.number, entry.time, entry.key, entry.waits, encode(entry.change))
      .step();
}

void Changes::insert_spare_entries() {
  for (const SpareFile::Line& line : spare_.lines()) {
    if (line.entry.number == last_stored(line.router) + 1) insert(line.router, line.entry);
  }
}

}  // namespace turnout::serving::sqlite
