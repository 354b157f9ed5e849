#include "base/net/streaming_client.h"

#include <future>
#include <thread>

#include "support/mock_server.h"

namespace turnout::inline base {
namespace {

StreamPart next_part(ResponseStream& stream) {
  const auto part = std::make_shared<std::promise<StreamPart>>();
  stream.read([part](StreamPart received) { part->set_value(std::move(received)); });
  return part->get_future().get();
}

TEST(StreamingClient, HoldsLittleForASlowReaderAndLosesNothing) {
  std::string body;
  for (int i = 0; body.size() < 3'000'000; ++i) body += std::to_string(i);
  for (const bool is_cut : {false, true}) {
    test::MockServer server([&](const test::MockRequest& /*request*/) {
      return test::MockReply{.body = body,
                             .cut_after = is_cut ? std::optional(body.size() - 1) : std::nullopt};
    });
    StreamingClient client;
    const std::unique_ptr<ResponseStream> stream = client.send({"GET", server.url()});
    std::string received;
    StreamPart part;
    while (!part.is_last && !part.failure) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      part = next_part(*stream);
      EXPECT_LE(part.bytes.size(), 160U << 10);
      received += part.bytes;
    }
    EXPECT_EQ(part.failure.has_value(), is_cut);
    EXPECT_TRUE(received == body.substr(0, body.size() - is_cut));
  }
}

}  // namespace
}  // namespace turnout::inline base
