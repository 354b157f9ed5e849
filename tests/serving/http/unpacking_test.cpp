#include "serving/http/unpacking.h"

#include <zlib.h>
#include <zstd.h>

#include <random>

#include "serving/http/raw_client.h"
#include "serving/http/server.h"
#include "support/support.h"
#include "support/wait_until.h"

namespace turnout::serving::http {
namespace {

using test::RawClient;
using test::RawReply;
using test::request_text;
using testing::HasSubstr;

constexpr std::size_t kUnpackedLimit = 1 << 20;

std::string gzip_of(std::string plain) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

// As a stream, so that the frame does not tell its size.
std::string zstd_of(const std::string& plain, int window_log = 21) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, window_log);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  ZSTD_inBuffer in{plain.data(), plain.size(), 0};
  ZSTD_outBuffer out{packed.data(), packed.size(), 0};
  ZSTD_compressStream2(context.get(), &out, &in, ZSTD_e_continue);
  EXPECT_EQ(ZSTD_compressStream2(context.get(), &out, &in, ZSTD_e_end), 0);
  return packed.substr(0, out.pos);
}

std::string repeated(const std::string& part, std::size_t times) {
  std::string whole;
  for (std::size_t i = 0; i < times; ++i) whole += part;
  return whole;
}

class PackedRequest : public testing::TestWithParam<std::string> {
 protected:
  static std::string packed(const std::string& plain) {
    return GetParam() == "gzip" ? gzip_of(plain) : zstd_of(plain);
  }

  RawReply ask(const std::string& body, const std::string& encoding = GetParam()) {
    return RawClient(server_.port())
        .ask(request_text("POST /", "Content-Encoding: " + encoding + "\r\n", body));
  }

  const std::shared_ptr<Budget> budget_ = std::make_shared<Budget>(8 << 20);
  const Server server_{{.limits = {.body_bytes = kUnpackedLimit},
                        .admit = [](const Request& /*head*/) { return Admission{.memory_per_byte = 6}; },
                        .memory = budget_},
                       [](const Request& request, const Respond& respond) {
                         Response echo{.body = request.body};
                         for (const auto& [name, value] : request.headers)
                           echo.headers.emplace_back("got-" + name, value);
                         respond(std::move(echo));
                       }};
};

TEST_P(PackedRequest, ReachesItsHandlerPlain) {
  const std::string body = packed("hello");
  const std::string request = request_text(
      "POST /", "Content-Encoding: identity, " + GetParam() + "\r\nContent-Digest: sha-256=:x:\r\n", body);
  RawClient client(server_.port());
  client.send(request + request + request_text("POST /", "", "plain"));
  for (int i = 0; i < 2; ++i) {
    const RawReply reply = client.read_reply();
    EXPECT_EQ(reply.body, "hello");
    EXPECT_THAT(reply.head, HasSubstr("got-content-length: 5\r\n"));
    EXPECT_THAT(reply.head, testing::Not(testing::ContainsRegex("encoding|digest")));
  }
  EXPECT_EQ(client.read_reply().body, "plain");
  std::string chunked = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nContent-Encoding: ";
  chunked += GetParam() + "\r\n\r\n";
  for (const char byte : body) chunked.append("1\r\n").append(1, byte).append("\r\n");
  EXPECT_EQ(client.ask(chunked + "0\r\n\r\n").body, "hello");
  EXPECT_EQ(ask("").status, 200);
}

TEST_P(PackedRequest, MayHaveSeveralFrames) {
  EXPECT_EQ(ask(packed("one ") + repeated(packed(""), 5000) + packed("two")).body, "one two");
}

TEST_P(PackedRequest, IsHeldToTheLimitOnceUnpacked) {
  std::mt19937 random(1);
  std::string plain(kUnpackedLimit, ' ');
  for (char& c : plain) c = static_cast<char>('a' + random() % 16);
  EXPECT_TRUE(ask(packed(plain)).body == plain);
  EXPECT_EQ(ask(packed(plain + "a")).status, 413);
  // 128 MiB, with damage at its end that is never reached.
  const RawReply bomb = ask(repeated(packed(std::string(4 << 20, 'a')), 32) + "damage");
  EXPECT_EQ(bomb.status, 413);
  EXPECT_THAT(bomb.body, HasSubstr("unpacks to over the limit of 1048576 bytes"));
}

TEST_P(PackedRequest, IsHeldToTheBudgetOnceUnpacked) {
  const std::string large = packed(std::string(kUnpackedLimit, 'a'));
  {
    Reservation other(budget_, "other");
    ASSERT_TRUE(other.resize(2 << 20));
    EXPECT_EQ(ask(large).status, 429);
    test::wait_until([&] { return other.resize(9 << 20); });  // once it is alone
    EXPECT_EQ(ask(packed("small")).body, "small");
  }
  test::wait_until([&] { return budget_->used() == 0; });
  EXPECT_EQ(ask(large).status, 200);
}

TEST_P(PackedRequest, ThatIsDamagedIsRefusedWithTheCause) {
  const std::string whole = packed("a body that is long enough to be cut in many places");
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT(ask(whole.substr(0, size)).body, HasSubstr(GetParam() + ": it is cut short")) << size;
  std::string flipped = whole;
  flipped.back() = static_cast<char>(flipped.back() ^ 1);
  EXPECT_THAT(ask(flipped).body, HasSubstr("check"));
  for (const std::string& body : {flipped, whole + "more", std::string("{}")}) {
    const RawReply reply = ask(body);
    EXPECT_EQ(reply.status, 400);
    EXPECT_THAT(reply.body, HasSubstr("cannot be unpacked as " + GetParam()));
  }
}

TEST_P(PackedRequest, IsRefusedUnlessItsHeaderSaysSo) {
  const RawReply bare = RawClient(server_.port()).ask(request_text("POST /", "", packed("{}")));
  EXPECT_EQ(bare.status, 400);
  EXPECT_THAT(bare.body, HasSubstr("send the header 'Content-Encoding: " + GetParam() + "'"));
  for (const std::string& encoding : {std::string("br"), GetParam() + ", " + GetParam()}) {
    EXPECT_THAT(ask(packed("{}"), encoding).head,
                AllOf(HasSubstr(" 415 "), HasSubstr("Accept-Encoding: gzip, zstd\r\n")));
  }
}

// Work that is cut this finely cannot keep another caller's waiting.
TEST_P(PackedRequest, IsUnpackedInSlices) {
  const auto slices = [](const std::string& body) {
    const auto task = unpacking(
        {body, encoding_named(GetParam()).value(), 8 << 20, std::make_shared<Reservation>(), 1,
         error_response},
        {}, [](const Unpacked& result) { EXPECT_TRUE(std::holds_alternative<std::string>(result)); });
    int count = 1;
    while (task->run_slice()) ++count;
    return count;
  };
  EXPECT_GE(slices(packed(std::string(8 << 20, 'a'))), 32);
  EXPECT_GE(slices(repeated(packed(""), 100'000)), 32);
}

INSTANTIATE_TEST_SUITE_P(Http, PackedRequest, testing::Values("gzip", "zstd"),
                         [](const auto& one) { return one.param; });

TEST(HttpServer, BoundsTheWindowOfZstd) {
  const Server server(
      {}, [](const Request& request, const Respond& respond) { respond({.body = request.body}); });
  const auto answer = [&](const std::string& body) {
    return RawClient(server.port()).ask(request_text("POST /", "Content-Encoding: ZSTD\r\n", body)).body;
  };
  const std::string skippable("\x50\x2A\x4D\x18\x01\0\0\0x", 9);
  EXPECT_EQ(answer(skippable + zstd_of("a", 23)), "a");
  EXPECT_THAT(answer(zstd_of("a", 24)), HasSubstr("its window is over the 8 MiB"));
  EXPECT_THAT(answer("\x27" + zstd_of("a").substr(1)), HasSubstr("magic number"));  // of version 0.7
}

}  // namespace
}  // namespace turnout::serving::http
