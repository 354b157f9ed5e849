// Each row has one writer, so replicas never wait for each other here.
#include <fmt/core.h>

#include "serving/store/postgres/postgres_store.h"
#include "serving/store/sql_rows.h"

namespace turnout::serving::postgres {

void put_spend_on(Connection& connection, std::span<const SpendRow> rows) {
  if (rows.empty()) return;
  Columns columns;
  for (const SpendRow& row : rows)
    with_spend_columns(row, [&](const auto&... values) { columns.add({values...}); });
  std::string arrays =
      "$1::bigint[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::boolean[], "
      "$8::bigint[], $9::bigint[]";
  std::string updates = "first_time = excluded.first_time, last_time = excluded.last_time";
  int parameter = 9;
  for (const SpendSum& sum : kSpendSums) {
    arrays += fmt::format(", ${}::bigint[]", ++parameter);
    updates += fmt::format(", {0} = excluded.{0}", sum.column);
  }
  connection.query(fmt::format("INSERT INTO turnout.spend SELECT * FROM unnest({}) "
                               "ON CONFLICT ON CONSTRAINT spend_pkey DO UPDATE SET {}",
                               arrays, updates),
                   columns.arrays());
}

void PostgresStore::put_spend(std::span<const SpendRow> rows) {
  write([&](Connection& connection) { put_spend_on(connection, rows); });
}

std::vector<SpendRow> PostgresStore::spend(std::int64_t since, std::int64_t until) {
  return pool_.query(select_spend("turnout.spend", "day BETWEEN $1 AND $2"), {since, until})
      .map(spend_in<Row>);
}

void PostgresStore::forget_spend(std::int64_t before) {
  pool_.query("DELETE FROM turnout.spend WHERE day < $1", {before});
}

}  // namespace turnout::serving::postgres
