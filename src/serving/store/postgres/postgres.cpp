#include "serving/store/postgres/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "base/fail.h"
#include "base/lazy_library.h"
#include "base/utf8.h"

namespace turnout::serving::postgres {
namespace {

constexpr int kBinary = 1;
constexpr std::chrono::milliseconds kListenTimeout{100};

// These override the database's own defaults. The keepalives free the locks of a machine that has vanished.
constexpr const char* kSessionSettings = R"(
  SET default_transaction_isolation = 'read committed';
  SET statement_timeout = '10min';
  SET idle_in_transaction_session_timeout = '10s';
  SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
  SET jit = off;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
)";

struct Libpq {
  LazyLibrary library{"libpq", 5, TURNOUT_LIBRARY_FOLDER, "a store in PostgreSQL"};
  decltype(&PQconninfoParse) parse_url = TURNOUT_FIND(library, PQconninfoParse);
  decltype(&PQconninfoFree) free_options = TURNOUT_FIND(library, PQconninfoFree);
  decltype(&PQconnectdbParams) connect = TURNOUT_FIND(library, PQconnectdbParams);
  decltype(&PQfinish) finish = TURNOUT_FIND(library, PQfinish);
  decltype(&PQstatus) status = TURNOUT_FIND(library, PQstatus);
  decltype(&PQtransactionStatus) transaction_status = TURNOUT_FIND(library, PQtransactionStatus);
  decltype(&PQerrorMessage) error_message = TURNOUT_FIND(library, PQerrorMessage);
  decltype(&PQsetNoticeProcessor) set_notice_processor = TURNOUT_FIND(library, PQsetNoticeProcessor);
  decltype(&PQsetnonblocking) set_nonblocking = TURNOUT_FIND(library, PQsetnonblocking);
  decltype(&PQsocket) socket = TURNOUT_FIND(library, PQsocket);
  decltype(&PQsendQuery) send_script = TURNOUT_FIND(library, PQsendQuery);
  decltype(&PQsendQueryParams) send_query = TURNOUT_FIND(library, PQsendQueryParams);
  decltype(&PQflush) flush = TURNOUT_FIND(library, PQflush);
  decltype(&PQconsumeInput) consume_input = TURNOUT_FIND(library, PQconsumeInput);
  decltype(&PQisBusy) is_busy = TURNOUT_FIND(library, PQisBusy);
  decltype(&PQgetResult) next_result = TURNOUT_FIND(library, PQgetResult);
  decltype(&PQnotifies) next_notification = TURNOUT_FIND(library, PQnotifies);
  decltype(&PQfreemem) free = TURNOUT_FIND(library, PQfreemem);
  decltype(&PQclear) clear = TURNOUT_FIND(library, PQclear);
  decltype(&PQresultStatus) result_status = TURNOUT_FIND(library, PQresultStatus);
  decltype(&PQresultErrorField) error_field = TURNOUT_FIND(library, PQresultErrorField);
  decltype(&PQntuples) row_count = TURNOUT_FIND(library, PQntuples);
  decltype(&PQcmdTuples) rows_changed = TURNOUT_FIND(library, PQcmdTuples);
  decltype(&PQgetvalue) value = TURNOUT_FIND(library, PQgetvalue);
  decltype(&PQgetlength) length = TURNOUT_FIND(library, PQgetlength);
  decltype(&PQgetisnull) is_null = TURNOUT_FIND(library, PQgetisnull);
};

const Libpq& libpq() {
  static const Libpq loaded;
  return loaded;
}

// libpq quotes a URL that it cannot parse, and names the host, the port and the user, where the pieces of a
// password that is not percent-encoded end up.
void check_url(const std::string& url) {
  char* complaint = nullptr;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      libpq().parse_url(url.c_str(), &complaint), libpq().free_options);
  const bool has_unknown_parameter =
      complaint != nullptr && std::string_view(complaint).starts_with("invalid URI query parameter");
  libpq().free(complaint);
  const std::size_t at = url.rfind('@');
  bool is_good = at == std::string::npos || at == url.find_first_of("@/?", url.find("//") + 2);
  if (is_good && has_unknown_parameter)
    fail<UsageError>(
        "the store's URL has a parameter that libpq does not know; check the names after its '?'");
  is_good = is_good && options;
  for (const PQconninfoOption* option = options.get(); is_good && option->keyword != nullptr; ++option) {
    if (option->val != nullptr && std::string_view(option->keyword) == "port")
      is_good = std::string_view(option->val).find_first_not_of("0123456789,") == std::string_view::npos;
  }
  if (!is_good) {
    fail<UsageError>(
        "the store's URL cannot be read; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any of "
        "@ / ? & % in them percent-encoded");
  }
}

PGconn* connect_to(const std::string& url) {
  check_url(url);
  // The URL overrides those before it.
  const std::array<const char*, 6> names{"connect_timeout",           "target_session_attrs",
                                         "fallback_application_name", "dbname",
                                         "client_encoding",           nullptr};
  const std::array<const char*, 6> values{"2", "read-write", "turnout", url.c_str(), "UTF8", nullptr};
  return libpq().connect(names.data(), values.data(), 1);
}

std::string first_line(std::string_view message) {
  return printable(message.substr(0, message.find('\n')));
}

std::string field_of(const PGresult* result, int field) {
  const char* const text = libpq().error_field(result, field);
  return text == nullptr ? "" : text;
}

}  // namespace

Value::Value(float number) : text(fmt::format("{}", std::isnan(number) ? 0 : number)) {}

Value::Value(const std::string& any) {
  std::string valid = repair_utf8(any);
  for (std::size_t at = 0; (at = valid.find('\0', at)) != std::string::npos;) valid.replace(at, 1, "\uFFFD");
  text = std::move(valid);
}

Value Value::of_bytes(std::string_view kept_alive) {
  Value value(std::optional<bool>{});
  value.bytes = kept_alive;
  return value;
}

void Columns::add(std::initializer_list<Value> row) {
  literals_.resize(row.size());
  auto literal = literals_.begin();
  for (const Value& value : row) {
    std::string& out = *literal++;
    out += out.empty() ? '{' : ',';
    if (!value.text) {
      out += "NULL";
      continue;
    }
    out += '"';
    for (const char c : *value.text) {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
    out += '"';
  }
}

std::vector<Value> Columns::arrays() const {
  std::vector<Value> values;
  values.reserve(literals_.size());
  for (const std::string& literal : literals_) values.emplace_back(literal + '}');
  return values;
}

bool Row::is_null(int column) const {
  return libpq().is_null(result_, row_, column) != 0;
}

// Results come in the binary format, in which numbers are big-endian.
std::int64_t Row::integer(int column) const {
  const std::string bytes = text(column);
  std::uint64_t bits = !bytes.empty() && (bytes[0] & 0x80) != 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) bits = bits << 8 | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(bits);
}

float Row::real(int column) const {
  return std::bit_cast<float>(static_cast<std::uint32_t>(integer(column)));
}

std::string Row::text(int column) const {
  return {libpq().value(result_, row_, column),
          static_cast<std::size_t>(libpq().length(result_, row_, column))};
}

std::optional<std::string> Row::text_or_null(int column) const {
  return is_null(column) ? std::nullopt : std::optional(text(column));
}

Connection::Connection(const std::string& url, const std::atomic<bool>* is_wanted)
    : handle_(connect_to(url), libpq().finish), is_wanted_(is_wanted) {
  if (libpq().status(handle_.get()) != CONNECTION_OK || libpq().set_nonblocking(handle_.get(), 1) != 0) {
    fail<StoreUnreachable>("PostgreSQL: {}; check that it is running, and the store's URL",
                           first_line(libpq().error_message(handle_.get())));
  }
  libpq().set_notice_processor(handle_.get(), [](void*, const char*) {}, nullptr);
  execute(kSessionSettings);
}

Result Connection::query(const std::string& sql, const std::vector<Value>& values) {
  std::vector<const char*> starts(values.size());
  std::vector<int> lengths(values.size());
  std::vector<int> formats(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Value& value = values[i];
    if (value.text) starts[i] = value.text->c_str();
    if (!value.bytes) continue;
    starts[i] = value.bytes->data();
    lengths[i] = static_cast<int>(value.bytes->size());
    formats[i] = kBinary;
  }
  return finish(libpq().send_query(handle_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                                   starts.data(), lengths.data(), formats.data(), kBinary));
}

void Connection::execute(const std::string& sql) {
  finish(libpq().send_script(handle_.get(), sql.c_str()));
}

// libpq's blocking calls have no time-out, and would wait for ever for a server that hangs.
Result Connection::finish(int was_sent) {
  const Libpq& pq = libpq();
  if (was_sent == 0) fail_as_lost();
  for (int left = 0; (left = pq.flush(handle_.get())) != 0; await(POLLIN | POLLOUT)) {
    if (left < 0) fail_as_lost();
  }
  Result result;
  for (;;) {
    while (pq.is_busy(handle_.get()) != 0) await(POLLIN);
    PGresult* const next = pq.next_result(handle_.get());
    if (next == nullptr) break;
    result.owner.reset(next, pq.clear);
    if (pq.result_status(next) == PGRES_FATAL_ERROR &&
        field_of(next, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR")
      fail_as_lost();
  }
  PGresult* const last = result.owner.get();
  if (pq.result_status(last) == PGRES_FATAL_ERROR) {
    // The message's details may quote a row.
    const std::string message = first_line(field_of(last, PG_DIAG_MESSAGE_PRIMARY));
    const std::string code = field_of(last, PG_DIAG_SQLSTATE);
    if (code == "55P03") fail<LockTimeout>("PostgreSQL: {}; try again", message);
    if (code == "53100") fail<StoreFull>("PostgreSQL: {}; make room on its disk", message);
    if (code == "42501") {
      fail<StoreError>(
          "PostgreSQL: {}; connect as the owner of the schema turnout, or if there is none yet, run `GRANT "
          "CREATE ON DATABASE name TO user`",
          message);
    }
    fail<StoreError>("PostgreSQL: {}; its own log says more", message);
  }
  const int count = pq.row_count(last);
  result.rows.reserve(count);
  for (int row = 0; row < count; ++row) result.rows.emplace_back(last, row);
  result.changed = std::strtoull(pq.rows_changed(last), nullptr, 10);
  return result;
}

std::vector<std::string> Connection::notifications(std::chrono::milliseconds wait) {
  std::vector<std::string> payloads;
  const auto collect = [&] {
    while (PGnotify* const next = libpq().next_notification(handle_.get())) {
      payloads.emplace_back(next->extra);
      libpq().free(next);
    }
  };
  collect();  // those that came with a query's answer
  if (payloads.empty() && poll_socket(POLLIN, wait)) collect();
  return payloads;
}

bool Connection::is_idle() const {
  return !is_lost_ && libpq().transaction_status(handle_.get()) == PQTRANS_IDLE;
}

bool Connection::is_in_transaction() const {
  const PGTransactionStatusType status = libpq().transaction_status(handle_.get());
  return !is_lost_ && (status == PQTRANS_INTRANS || status == PQTRANS_INERROR);
}

bool Connection::poll_socket(short events, std::chrono::milliseconds wait) {
  pollfd socket{libpq().socket(handle_.get()), events, 0};
  if (socket.fd >= 0 && poll(&socket, 1, static_cast<int>(wait.count())) <= 0) return false;
  if (libpq().consume_input(handle_.get()) == 0) fail_as_lost();
  return true;
}

void Connection::await(short events) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!poll_socket(events, kListenTimeout)) {
    if (std::chrono::steady_clock::now() > deadline || (is_wanted_ != nullptr && !*is_wanted_))
      fail<StoreUnreachable>("PostgreSQL: does not answer; try again");
  }
}

void Connection::fail_as_lost() {
  is_lost_ = true;
  fail<StoreUnreachable>("PostgreSQL: the connection was lost; try again");
}

}  // namespace turnout::serving::postgres
