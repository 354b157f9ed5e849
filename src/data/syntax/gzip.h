#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's

namespace turnout::data {

inline bool is_gzip(std::string_view start) {
  return start.starts_with("\x1F\x8B");
}

// Unpacks gzip of any number of members, a piece at a time. Errors start with `name`.
class Gunzip {
 public:
  explicit Gunzip(std::string name);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  // Whether all that was fed has been unpacked. Only then may more be fed.
  bool needs_input() const { return used_ == packed_.size() && !holds_output_; }
  void feed(std::string_view packed);
  // Appends at most 64 kB, and perhaps nothing.
  void unpack_some(std::string& bytes);
  // Throws if the input has ended inside a member.
  void finish() const;

 private:
  std::string name_;
  std::unique_ptr<z_stream_s> stream_;
  std::string packed_;
  std::size_t used_ = 0;
  std::uint64_t total_packed_ = 0;
  std::uint64_t total_unpacked_ = 0;
  bool holds_output_ = false;
  bool is_inside_member_ = false;
};

}  // namespace turnout::data
