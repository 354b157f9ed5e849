#include "base/fail.h"
#include "store/shared_store.h"

namespace turnout {

bool is_database_url(std::string_view location) {
  if (location.starts_with("postgres://") || location.starts_with("postgresql://")) return true;
  // Taken for a file, it would be quoted with its password.
  if (location.find("://") != std::string_view::npos || location.find("password=") != std::string_view::npos)
    fail<UsageError>("the store is neither a file nor a URL that starts with postgresql://; correct it");
  return false;
}

std::string shown_store(const std::string& location) {
  return is_database_url(location) ? "PostgreSQL" : location;
}

std::unique_ptr<Store> open_store(const std::string& location, const Store::Log& log) {
  if (is_database_url(location)) return open_postgres_store(location, log);
  return open_sqlite_store(location);
}

}  // namespace turnout
