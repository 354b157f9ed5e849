#include "serving/http/unpacking.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <new>
#include <span>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::serving::http {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";

class Decoder {
 public:
  struct Step {
    std::size_t taken;
    std::size_t made;
    bool ends_frame;
  };

  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // These throw an Error with the cause if the input is wrong. `rest` is all that is left of the body.
  virtual void start_frame(std::string_view rest) = 0;
  virtual Step decode(std::string_view input, std::span<char> output) = 0;
  virtual std::size_t memory() const = 0;
};

class Gzip final : public Decoder {
 public:
  Gzip() {
    constexpr int kGzipOnly = MAX_WBITS + 16;
    if (inflateInit2(&stream_, kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  void start_frame(std::string_view /*rest*/) override { inflateReset(&stream_); }

  Step decode(std::string_view input, std::span<char> output) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      fail("{}", stream_.msg != nullptr ? stream_.msg : zError(status));
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out, status == Z_STREAM_END};
  }

  std::size_t memory() const override { return 40 << 10; }  // its window and its tables

 private:
  z_stream stream_{};
};

class Zstd final : public Decoder {
 public:
  Zstd() {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
  }

  // The library also reads the formats of its first releases, and sets no limit on their windows.
  void start_frame(std::string_view rest) override {
    const bool is_skippable = (rest[0] & 0xF0) == 0x50;
    if (!is_skippable && !kZstdMagic.starts_with(rest.substr(0, kZstdMagic.size())))
      fail("a frame does not start with the magic number");
  }

  Step decode(std::string_view input, std::span<char> output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
      fail("its window is over the {} MiB that HTTP allows", 1 << (kMaxWindowLog - 20));
    if (ZSTD_isError(result) != 0) fail("{}", ascii_lowercase(ZSTD_getErrorName(result)));
    return {in.pos, out.pos, result == 0};
  }

  std::size_t memory() const override { return ZSTD_sizeof_DCtx(context_.get()); }

 private:
  static constexpr int kMaxWindowLog = 23;  // RFC 9659

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

std::string_view name_of(Encoding encoding) {
  return encoding == Encoding::kGzip ? "gzip" : "zstd";
}

class Unpacker {
 public:
  explicit Unpacker(PackedBody body) : body_(std::move(body)) {}

  // Gives nothing while there is more to do.
  std::optional<Unpacked> run_slice() {
    try {
      unpack_some();
    } catch (const Error& error) {
      return body_.error(
          400, "invalid_encoding",
          fmt::format("the body cannot be unpacked as {}: {}", name_of(body_.encoding), error.what()), "");
    }
    if (plain_.size() > body_.limit) {
      return body_.error(413, "body_too_large",
                         fmt::format("the body unpacks to over the limit of {} bytes", body_.limit), "");
    }
    if (!is_done()) {
      if (body_.memory->grow_to(body_.bytes.size() + decoder_->memory() + plain_.capacity()))
        return std::nullopt;
    } else if (body_.memory->resize(plain_.size() * body_.memory_per_byte)) {
      return std::move(plain_);
    }
    return short_of_memory(body_.error);
  }

 private:
  // The input is bounded too, since it can be slow to read and yet make nothing.
  static constexpr std::size_t kInputOfSlice = 32 << 10;
  static constexpr std::size_t kOutputOfSlice = 256 << 10;

  bool is_done() const { return taken_ == body_.bytes.size() && !is_inside_frame_; }

  void unpack_some() {
    if (!decoder_ && body_.encoding == Encoding::kGzip) decoder_ = std::make_unique<Gzip>();
    if (!decoder_) decoder_ = std::make_unique<Zstd>();
    const std::size_t input_end = taken_ + kInputOfSlice;
    const std::size_t output_end = std::min(plain_.size() + kOutputOfSlice, body_.limit + 1);
    std::array<char, 32 << 10> piece;
    while (!is_done() && taken_ < input_end && plain_.size() < output_end) {
      const std::string_view rest = std::string_view(body_.bytes).substr(taken_);
      if (!is_inside_frame_) decoder_->start_frame(rest);
      const std::size_t room = std::min(piece.size(), output_end - plain_.size());
      const Decoder::Step step = decoder_->decode(rest.substr(0, input_end - taken_), {piece.data(), room});
      if (step.taken == 0 && step.made == 0 && !step.ends_frame) fail("it is cut short");
      taken_ += step.taken;
      plain_.append(piece.data(), step.made);
      is_inside_frame_ = !step.ends_frame;
    }
  }

  const PackedBody body_;
  std::unique_ptr<Decoder> decoder_;  // made only once its turn has come
  std::size_t taken_ = 0;
  bool is_inside_frame_ = false;
  std::string plain_;
};

}  // namespace

std::optional<Encoding> encoding_named(std::string_view header) {
  Encoding found = Encoding::kIdentity;
  for (const std::string_view item : split(header, ',')) {
    const std::string name = ascii_lowercase(trim(item));
    if (name.empty() || name == "identity") continue;
    if (found != Encoding::kIdentity || (name != "gzip" && name != "x-gzip" && name != "zstd"))
      return std::nullopt;
    found = name == "zstd" ? Encoding::kZstd : Encoding::kGzip;
  }
  return found;
}

Response unknown_encoding(std::string_view header, ErrorShape error) {
  Response response = error(
      415, "unsupported_encoding",
      fmt::format("the Content-Encoding '{}' is not read; use gzip, zstd or none", excerpt(header)), "");
  response.headers.emplace_back("Accept-Encoding", "gzip, zstd");
  return response;
}

std::optional<Response> undeclared_encoding(std::string_view body, ErrorShape error) {
  if (!body.starts_with(kGzipMagic) && !body.starts_with(kZstdMagic)) return std::nullopt;
  return error(400, "invalid_encoding",
               fmt::format("the body is compressed with {0}; send the header 'Content-Encoding: {0}'",
                           name_of(body.starts_with(kGzipMagic) ? Encoding::kGzip : Encoding::kZstd)),
               "");
}

std::unique_ptr<Task> unpacking(PackedBody body, std::stop_token stop, std::function<void(Unpacked)> done) {
  auto slice = [unpacker = std::make_shared<Unpacker>(std::move(body)), done = std::move(done)] {
    std::optional<Unpacked> result = unpacker->run_slice();
    if (!result) return true;
    done(*std::move(result));
    return false;
  };
  return task_of(std::move(slice), std::move(stop));
}

void set_unpacked_body(Request& request, std::string body) {
  request.body = std::move(body);
  for (const char* name : {"content-digest", "repr-digest", "digest", "content-md5"})
    request.headers.erase(name);
  if (const auto length = request.headers.find("content-length"); length != request.headers.end())
    length->second = std::to_string(request.body.size());
}

}  // namespace turnout::serving::http
