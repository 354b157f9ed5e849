// Neither the server's keys nor an upstream's cross the gateway, however they are written.
#include "serving/gateway/upstream/headers.h"
#include "serving/gateway/upstream/key_mask.h"
#include "support/support.h"

namespace turnout::serving {
namespace {

constexpr const char* kKey = "sk/a+key=of-16-bytes";

TEST(KeyMask, HidesEscapedKeysWhereverTheyAreCut) {
  std::string wide;
  for (const char c : std::string(kKey)) wide.append(wide.empty() ? 0 : 1, '\0').append(1, c);
  for (const std::string& form :
       std::vector<std::string>{R"(sk\/a\u002Bkey\u003dof-16-bytes)", R"(\u0073k\\\/a+key\\u003dof-16-bytes)",
                                "sk%2Fa%2bkey%253Dof-16-bytes", "sk&#x2F;a&#43;key=of-16-bytes", wide}) {
    std::string stars = form;
    std::ranges::replace_if(stars, [](char c) { return c != '\0'; }, '*');
    const std::string text = R"(sk\n 5% )" + form + " &\n";
    for (std::size_t size = 1; size <= text.size(); ++size) {
      gateway::KeyMask mask(kKey);
      std::string passed;
      for (std::size_t at = 0; at < text.size(); at += size)
        passed += mask.pass(text.substr(at, size), false);
      EXPECT_EQ(passed, R"(sk\n 5% )" + stars + " &\n") << size;
    }
  }
}

TEST(GatewayHeaders, DropAnUpstreamsKeyAndWhatConnectionNames) {
  http::Response response;
  gateway::add_upstreams_headers({{"location", "/?k=sk%2Fa%2Bkey%3Dof-16-bytes"},
                                  {std::string("x-") + kKey, "1"},
                                  {"connection", "close,\tX-Hop"},
                                  {"x-hop", "1"},
                                  {"x-kept", "1"}},
                                 {"u", "", kKey}, response);
  EXPECT_EQ(response.headers, (HeaderLines{{"x-kept", "1"}}));
}

TEST(OwnKeys, AreDroppedFromHeadersTheQueryAndThePath) {
  http::Request request{.method = "GET",
                        .path = {},
                        .headers = {{"authorization", "Basic bWU6c2svYStrZXk9b2YtMTYtYnl0ZXM="},
                                    {"x-both", std::string("Bearer theirs, Token ") + kKey},
                                    {"referer", "http://a/?key=sk%2fa%2bkey%3dof-16-bytes"},
                                    {"x-near", "sk/a+key=of-16-byte5"}}};
  ASSERT_EQ(http::parse_target("/v1/sk%2Fa+key=of-16-bytes?a=1&key=sk/a+key=of-16-bytes&"
                               "x=(sk%252Fa%252Bkey%253Dof-16-bytes)&b=%41",
                               request),
            nullptr);
  gateway::drop_our_keys({{"other", "another-key-of-the-tests"}, {"app", kKey}}, request);
  EXPECT_THAT(request.headers, testing::ElementsAre(testing::Key("x-near")));
  EXPECT_EQ(request.raw_query, "a=1&b=%41");
  EXPECT_THAT(request.path, testing::ElementsAre("v1", "********************"));
}

}  // namespace
}  // namespace turnout::serving
