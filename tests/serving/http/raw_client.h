// Speaks to a server on loopback byte by byte, which a real client would not let a test do.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <string_view>

namespace turnout::test {

struct RawReply {
  int status = 0;  // 0: the connection was closed first
  std::string head;
  std::string body;
};

inline std::string request_text(const std::string& line, const std::string& headers = "",
                                const std::string& body = "", const std::string& host = "localhost") {
  return line + " HTTP/1.1\r\nHost: " + host + "\r\n" + headers +
         "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

class RawClient {
 public:
  RawClient() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval timeout{30, 0};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  }
  explicit RawClient(int port) : RawClient() { connect_to(port); }
  ~RawClient() { close(socket_); }
  RawClient(const RawClient&) = delete;
  RawClient& operator=(const RawClient&) = delete;

  bool connect_to(int port) const {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    return connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  // Before it connects. The address is one of loopback's.
  bool come_from(const char* own) const {
    const sockaddr_in address{AF_INET, 0, {inet_addr(own)}, {}};
    return bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  void finish_sending() const { shutdown(socket_, SHUT_WR); }

  bool send(std::string_view bytes) const {
    return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
  }

  std::string read_through(std::string_view end) {
    while (unread_.find(end) == std::string::npos) {
      if (!receive()) return "";
    }
    return take(unread_.find(end) + end.size());
  }

  // Ends with "(still open)" unless the server closes.
  std::string read_to_end() {
    while (receive()) continue;
    return take(unread_.size()) + (timed_out_ ? "(still open)" : "");
  }

  RawReply read_reply() {
    RawReply reply{0, read_through("\r\n\r\n"), ""};
    if (reply.head.empty()) return reply;
    reply.status = std::stoi(reply.head.substr(9));
    constexpr std::string_view kLength = "Content-Length: ";
    const std::size_t at = reply.head.find(kLength);
    const std::size_t length =
        at == std::string::npos ? 0 : std::stoul(reply.head.substr(at + kLength.size()));
    while (unread_.size() < length && receive()) continue;
    reply.body = take(length);
    return reply;
  }

  RawReply ask(std::string_view request) {
    send(request);
    return read_reply();
  }

 private:
  bool receive() {
    char bytes[16384];
    const ssize_t count = recv(socket_, bytes, sizeof bytes, 0);
    timed_out_ = count < 0 && errno == EAGAIN;
    if (count > 0) unread_.append(bytes, count);
    return count > 0;
  }

  std::string take(std::size_t count) {
    std::string taken = unread_.substr(0, count);
    unread_.erase(0, count);
    return taken;
  }

  int socket_;
  std::string unread_;
  bool timed_out_ = false;
};

}  // namespace turnout::test
