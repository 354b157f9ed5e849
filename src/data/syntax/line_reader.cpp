#include "data/syntax/line_reader.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::data {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// Room for what a line loses before it is measured: a byte order mark and a carriage return.
constexpr std::size_t kMaxRawLineBytes = kMaxLineBytes + kByteOrderMark.size() + 1;

bool is_readable(int descriptor, int timeout_ms) {
  pollfd request{descriptor, POLLIN, 0};
  return poll(&request, 1, timeout_ms) > 0;
}

Line line_of(std::string_view text, std::size_t number) {
  // A mark may start any line, because files get joined with cat.
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.ends_with('\r')) text.remove_suffix(1);
  return {text, number, text.size() > kMaxLineBytes};
}

}  // namespace

void check_length(const Line& line, std::string_view where) {
  if (line.too_long) {
    fail("{}: the line is over the limit of {} MB; shorten it, and put each row on a line of its own", where,
         kMaxLineBytes >> 20);
  }
}

std::optional<Line> NonBlankLines::next() {
  while (!rest_.empty()) {
    const std::string_view text = rest_.substr(0, rest_.find(ending_));
    rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
    if (const Line line = line_of(text, ++number_); !trim(line.text).empty()) return line;
  }
  return std::nullopt;
}

LineReader::LineReader(const std::filesystem::path& path) {
  // /dev/stdin cannot be opened when it is a socket.
  const bool is_stdin = path == "-" || path == "/dev/stdin";
  name_ = is_stdin ? "stdin" : printable(path.string());
  descriptor_ = FileDescriptor(is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor_) fail("{}: cannot open: {}; check the path", name_, system_error_text());
  struct stat status{};
  if (fstat(descriptor_.get(), &status) != 0) return;
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
  if (S_ISDIR(status.st_mode)) fail("{}: is a folder; name a file", name_);
}

std::optional<Line> LineReader::next() {
  if (inside_long_line_) skip_rest_of_line();
  while (!holds_line()) read_more();
  if (pending().empty()) return std::nullopt;

  const bool has_ending = length_ < pending().size();
  if (lines_ == 0) {
    refuse_unless_utf8(pending(), name_);
    // With no line feed in the whole input, carriage returns are its endings, as on old Macs.
    if (!has_ending && ending_ == '\n' && pending().find('\r') != std::string_view::npos && at_end_) {
      ending_ = '\r';
      length_ = 0;
      return next();
    }
  }
  std::string_view text = pending().substr(0, length_);
  start_ += length_ + (has_ending ? 1 : 0);
  length_ = 0;
  ++lines_;

  const Line line = line_of(text, lines_);
  inside_long_line_ = line.too_long && !has_ending;
  return line.too_long ? Line{{}, lines_, true} : line;
}

bool LineReader::ready() {
  if (inside_long_line_) return false;
  while (!holds_line()) {
    if (!can_read()) return false;
    read_more();
  }
  return true;
}

bool LineReader::append_to(std::string& bytes) {
  read_more();
  bytes += buffer_;
  buffer_.clear();
  return !at_end_;
}

std::string_view LineReader::peek() {
  constexpr std::size_t kPeekBytes = std::size_t{256} << 10;
  while (!holds_line() || (!at_end_ && pending().size() < kPeekBytes && can_read())) read_more();
  std::string_view start = pending();
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  const std::size_t next_end =
      start.size() > kPeekBytes ? start.find('\n', kPeekBytes) : std::string_view::npos;
  const std::size_t end = next_end != std::string_view::npos || at_end_ ? next_end : start.rfind('\n');
  return end == std::string_view::npos ? start : start.substr(0, end + 1);
}

bool LineReader::wait_for_more() {
  if (at_end_ || pending().size() > kMaxRawLineBytes) return false;
  read_more();
  return true;
}

std::string_view LineReader::read_rest() {
  while (!at_end_) {
    if (std::max<std::uint64_t>(size_, pending().size()) > kMaxFileBytes) {
      fail(
          "{}: must be read whole, and is over the limit of {} MB; split it, or use CSV or JSON Lines in "
          "UTF-8",
          name_, kMaxFileBytes >> 20);
    }
    read_more();
  }
  return pending();
}

Conversion LineReader::convert_rest() {
  read_rest();
  buffer_.erase(0, std::exchange(start_, 0));
  length_ = 0;
  return convert_to_utf8(buffer_, name_);
}

bool LineReader::can_read() const {
  return (gunzip_ && !gunzip_->needs_input()) || is_readable(descriptor_.get(), 0);
}

bool LineReader::holds_line() {
  length_ = std::min(pending().find(ending_, length_), pending().size());
  return length_ < pending().size() || length_ > kMaxRawLineBytes || at_end_;
}

std::size_t LineReader::read_some(std::span<char> bytes) {
  ssize_t count = 0;
  while ((count = read(descriptor_.get(), bytes.data(), bytes.size())) < 0) {
    if (errno != EINTR && errno != EAGAIN) fail("{}: cannot read: {}", name_, system_error_text());
    is_readable(descriptor_.get(), -1);
  }
  bytes_read_ += count;
  return count;
}

void LineReader::read_more() {
  buffer_.erase(0, start_);
  bytes_dropped_ += std::exchange(start_, 0);
  if (!gunzip_ || gunzip_->needs_input()) {
    const bool is_first = bytes_read_ == 0;
    std::array<char, kChunkBytes> chunk;
    std::size_t count = read_some(chunk);
    // A pipe may cut gzip's mark in two.
    if (is_first && count == 1 && chunk[0] == '\x1F') count += read_some(std::span(chunk).subspan(1));
    const std::string_view bytes(chunk.data(), count);
    at_end_ = count == 0;
    if (is_first && data::is_gzip(bytes)) gunzip_ = std::make_unique<Gunzip>(name_);
    if (!gunzip_) {
      buffer_ += bytes;
      return;
    }
    if (at_end_) gunzip_->finish();
    gunzip_->feed(bytes);
  }
  gunzip_->unpack_some(buffer_);
}

void LineReader::skip_rest_of_line() {
  inside_long_line_ = false;
  while (!at_end_) {
    read_more();
    const std::size_t ending = buffer_.find(ending_);
    start_ = ending == std::string::npos ? buffer_.size() : ending + 1;
    if (ending != std::string::npos) return;
  }
}

}  // namespace turnout::data
