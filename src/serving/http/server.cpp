// The only source file that includes Boost.
#include "serving/http/server.h"

#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <ctime>
#include <thread>

#include "base/date.h"
#include "serving/http/connection.h"

namespace turnout::serving::http {
namespace {

// This many connections past the limit are sent an error. Any more are closed at once.
constexpr std::size_t kMaxRefused = 64;

std::optional<asio::ip::address> address_of(const std::string& host) {
  ErrorCode error;
  const asio::ip::address address = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  return error ? std::nullopt : std::optional(address);
}

std::string http_date() {
  return format_date(std::time(nullptr), "%a, %d %b %Y %H:%M:%S GMT");
}

}  // namespace

struct Server::State {
  State(ServerOptions options, Handler handler)
      : shared{std::move(options), std::move(handler), std::make_shared<IoQueue>(context)} {}

  void listen() {
    const std::optional<asio::ip::address> address = address_of(shared.options.host);
    if (!address)
      fail<UsageError>("the host '{}' is not an IP address or localhost", excerpt(shared.options.host));
    try {
      acceptor = {context, {*address, static_cast<std::uint16_t>(shared.options.port)}};
      port = acceptor.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on {} port {}: {}; choose another with --host or --port", shared.options.host,
           shared.options.port, ascii_lowercase(error.code().message()));
    }
  }

  // After a failure such as EMFILE, the next tick calls this again.
  void accept() {
    if (accepting || shared.draining) return;
    accepting = true;
    acceptor.async_accept(context.get_executor(), [this](ErrorCode error, Socket socket) {
      accepting = false;
      if (error) return log_failure(error);
      std::string address = socket.remote_endpoint(error).address().to_string();
      const std::size_t limit = shared.options.limits.connections;
      const bool has_slot = shared.open.size() < limit || evict_for(address);
      if (has_slot || shared.open.size() < limit + kMaxRefused)
        std::make_shared<Connection>(shared, std::move(socket), std::move(address))->start(has_slot);
      accept();
    });
  }

  // Closes a connection of the address that has the most, so that one address cannot keep the others out.
  bool evict_for(const std::string& address) {
    const auto most =
        std::ranges::max_element(shared.by_address, {}, [](const auto& one) { return one.second; });
    const auto own = shared.by_address.find(address);
    if (most == shared.by_address.end() ||
        most->second < (own == shared.by_address.end() ? 0 : own->second) + 2)
      return false;
    std::shared_ptr<Connection> chosen;
    for (const auto& connection : shared.open) {
      if (connection->address() != most->first || connection->is_being_served()) continue;
      if (!chosen || connection->is_idle()) chosen = connection;
    }
    if (chosen) chosen->close();
    return chosen != nullptr;
  }

  void log_failure(ErrorCode error) {
    if (shared.draining || Clock::now() < next_log_line) return;
    next_log_line = Clock::now() + std::chrono::minutes(1);
    shared.options.log("cannot accept connections for now: " + ascii_lowercase(error.message()));
  }

  void tick() {
    timer.expires_after(kTick);
    timer.async_wait([this](ErrorCode /*error*/) { tick(); });
    shared.date = http_date();
    const Clock::time_point now = Clock::now();
    for (const auto& connection : std::vector(shared.open.begin(), shared.open.end())) connection->tick(now);
    accept();
    if (!shared.draining || !shared.open.empty()) return;
    const std::scoped_lock lock(mutex);
    drained = true;
    on_drained.notify_all();
  }

  void run() {
    while (!context.stopped()) {
      try {
        context.run();
      } catch (const std::exception& error) {
        shared.options.log(fmt::format("a request failed: {}", error.what()));
      }
    }
  }

  asio::io_context context{1};
  SharedState shared;
  asio::ip::tcp::acceptor acceptor{context};
  asio::steady_timer timer{context};
  bool accepting = false;
  Clock::time_point next_log_line{};
  int port = 0;

  std::mutex mutex;
  std::condition_variable on_drained;
  bool drained = false;
  std::thread thread;
};

bool is_address(const std::string& host) {
  return address_of(host).has_value();
}

bool is_loopback(const std::string& host) {
  const std::optional<asio::ip::address> address = address_of(host);
  return address && address->is_loopback();
}

Server::Server(ServerOptions options, Handler handler)
    : state_(std::make_unique<State>(std::move(options), std::move(handler))) {
  state_->listen();
  state_->tick();
  state_->thread = std::thread([this] { state_->run(); });
}

Server::~Server() {
  state_->shared.io_queue->close();
  state_->context.stop();
  state_->thread.join();
}

int Server::port() const {
  return state_->port;
}

bool Server::drain(std::chrono::milliseconds timeout) {
  state_->shared.io_queue->post([this] {
    state_->shared.draining = true;
    if (state_->acceptor.is_open()) state_->acceptor.close();
  });
  std::unique_lock lock(state_->mutex);
  return state_->on_drained.wait_for(lock, timeout, [&] { return state_->drained; });
}

}  // namespace turnout::serving::http
