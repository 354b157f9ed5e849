#include "data/syntax/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "base/fail.h"
#include "data/syntax/limits.h"

namespace turnout::data {

Gunzip::Gunzip(std::string name) : name_(std::move(name)), stream_(std::make_unique<z_stream>()) {
  constexpr int kGzipOnly = MAX_WBITS + 16;
  if (inflateInit2(stream_.get(), kGzipOnly) != Z_OK) throw std::bad_alloc();
}

Gunzip::~Gunzip() {
  inflateEnd(stream_.get());
}

void Gunzip::feed(std::string_view packed) {
  packed_ = packed;
  used_ = 0;
}

void Gunzip::unpack_some(std::string& bytes) {
  // Some writers fill their last block with zeros.
  if (!is_inside_member_) used_ = std::min(packed_.find_first_not_of('\0', used_), packed_.size());
  if (needs_input()) return;

  std::array<char, std::size_t{64} << 10> piece;
  const std::size_t offered = packed_.size() - used_;
  stream_->next_in = reinterpret_cast<Bytef*>(packed_.data() + used_);
  stream_->avail_in = static_cast<uInt>(offered);
  stream_->next_out = reinterpret_cast<Bytef*>(piece.data());
  stream_->avail_out = piece.size();
  const int status = inflate(stream_.get(), Z_NO_FLUSH);
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    fail("{}: is damaged gzip ({}); copy or compress it again", name_,
         stream_->msg != nullptr ? stream_->msg : zError(status));
  }
  used_ += offered - stream_->avail_in;
  total_packed_ += offered - stream_->avail_in;
  total_unpacked_ += piece.size() - stream_->avail_out;
  if (total_unpacked_ > std::max<std::uint64_t>(kMaxFileBytes, kMaxZipRatio * total_packed_)) {
    fail("{}: unpacks to over {} MB and {} times its size, the limit; if you trust it, pipe it from zcat",
         name_, kMaxFileBytes >> 20, kMaxZipRatio);
  }
  bytes.append(piece.data(), piece.size() - stream_->avail_out);
  is_inside_member_ = status != Z_STREAM_END;
  holds_output_ = is_inside_member_ && stream_->avail_out == 0;
  if (!is_inside_member_) inflateReset(stream_.get());
}

void Gunzip::finish() const {
  if (is_inside_member_)
    fail("{}: is gzip that was cut short; copy it again, or wait until it has been written", name_);
}

}  // namespace turnout::data
