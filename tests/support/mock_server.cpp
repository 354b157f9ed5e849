#include "support/mock_server.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cctype>
#include <stdexcept>
#include <utility>

namespace turnout::test {
namespace {

std::string read_line(int connection) {
  std::string line;
  for (char c = 0; read(connection, &c, 1) == 1 && c != '\n';) {
    if (c != '\r') line += c;
  }
  return line;
}

MockRequest read_request(int connection) {
  const std::string first = read_line(connection);
  const std::size_t target = first.find(' ') + 1;
  MockRequest request{first.substr(0, target - 1), first.substr(target, first.rfind(' ') - target), {}};
  for (std::string line = read_line(connection); !line.empty(); line = read_line(connection)) {
    std::string name = line.substr(0, line.find(':'));
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    request.headers[name] = line.substr(name.size() + 2);
  }
  if (request.headers.contains("content-length")) {
    request.body.resize(std::stoul(request.header("content-length")));
    if (!request.body.empty()) recv(connection, request.body.data(), request.body.size(), MSG_WAITALL);
  }
  return request;
}

}  // namespace

MockReply serve_bytes(const MockRequest& request, const std::string& contents) {
  const std::string range = request.header("range");
  if (range.empty()) return {.body = contents};
  const std::size_t first = std::stoul(range.substr(range.find('=') + 1));
  if (first >= contents.size()) return {416};
  return {206,
          {{"Content-Range", fmt::format("bytes {}-{}/{}", first, contents.size() - 1, contents.size())}},
          contents.substr(first)};
}

LoopbackPort::LoopbackPort() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(socket_, generic, size) != 0 || getsockname(socket_, generic, &size) != 0) {
    throw std::runtime_error("cannot bind to 127.0.0.1");
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
}

LoopbackPort::~LoopbackPort() {
  close(socket_);
}

MockServer::MockServer(Handler handler) : handler_(std::move(handler)) {
  if (listen(port_.socket(), SOMAXCONN) != 0) throw std::runtime_error("cannot listen");
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = accept(port_.socket(), nullptr, nullptr)) >= 0;) {
      answer(connection);
      close(connection);
    }
  });
}

MockServer::~MockServer() {
  shutdown(port_.socket(), SHUT_RDWR);  // ends accept()
  thread_.join();
}

std::vector<MockRequest> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::answer(int connection) {
  const MockRequest request = read_request(connection);
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  const MockReply reply = handler_(request);
  if (reply.silent) {
    read_line(connection);
    return;
  }
  std::string text = fmt::format("HTTP/1.1 {} Mock\r\nConnection: close\r\nContent-Length: {}\r\n",
                                 reply.status, reply.body.size());
  for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n";
  if (request.method != "HEAD") text += reply.body.substr(0, reply.cut_after.value_or(reply.body.size()));
  send(connection, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace turnout::test
