#include "serving/server/config.h"

#include "serving/server/auth.h"
#include "support/support.h"

namespace turnout::serving {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kRoutingSecret = "routing-0123456789";
constexpr const char* kAdminSecret = "admin-0123456789";

class ServerConfig : public testing::Test {
 protected:
  Config read(const std::string& yaml) { return completed(read_config(folder_.write("c.yaml", yaml))); }

  test::TempDir folder_;
  std::filesystem::path router_ = folder_.write("a.turnout", "");
  test::ScopedEnv no_routing_key_{"TURNOUT_ROUTING_KEY", std::nullopt};
  test::ScopedEnv no_store_{"TURNOUT_STORE", std::nullopt};
  test::ScopedEnv no_admin_key_{"TURNOUT_ADMIN_KEY", std::nullopt};
};

TEST_F(ServerConfig, RefusesWhatWouldSilentlyDoNothing) {
  const auto refusal = [&](const char* yaml) { return test::error_of([&] { read(yaml); }); };
  EXPECT_THAT(refusal("routers: [{file: a.turnout, least_accuracy: 0.6}]"),
              testing::HasSubstr("give it a check file"));
  EXPECT_THAT(refusal("routers: [{file: a.turnout, check: [nope]}]"), testing::HasSubstr("nope"));
  folder_.write("first.turnout", "");
  folder_.write("a.turnout.sqlite", "");
  EXPECT_THAT(refusal("routers: [first.turnout, a.turnout]"), testing::HasSubstr("holds the changes of 'a'"));
}

TEST_F(ServerConfig, FeedbackWaitsUnlessOnlyTheOperatorCanSendIt) {
  const auto waits = [&](const char* yaml) { return read(yaml).routers[0].needs_approval; };
  EXPECT_FALSE(waits("routers: a.turnout"));
  EXPECT_TRUE(waits("routers: [{file: a.turnout, needs_approval: true}]"));
  EXPECT_TRUE(waits("{routers: a.turnout, host: 0.0.0.0, allow_no_keys: true}"));
  const test::ScopedEnv key("TURNOUT_ROUTING_KEY", kRoutingSecret);
  EXPECT_TRUE(waits("routers: a.turnout"));
  EXPECT_FALSE(waits("routers: [{file: a.turnout, needs_approval: false}]"));
  const LiveOptions router =
      read("routers: [{file: a.turnout, most_waiting: 7, validate: a.turnout}]").routers[0];
  EXPECT_EQ(router.most_waiting, 7);
  EXPECT_THAT(router.validation, testing::ElementsAre(router_));
}

TEST_F(ServerConfig, ReadsTracingAndNeverShowsAHeader) {
  const test::ScopedEnv is_not_disabled("OTEL_SDK_DISABLED", std::nullopt);
  const test::ScopedEnv has_exporter("OTEL_TRACES_EXPORTER", std::nullopt);
  const test::ScopedEnv good("GOOD", "Bearer secret\n");
  const test::ScopedEnv bad("BAD", "secret\nother: 1");
  const auto with = [&](const std::string& fields) {
    return read("{routers: a.turnout, tracing: {" + fields + "}}").tracing;
  };
  const tracing::Settings settings = with(
      "url: 'http://127.0.0.1:1', headers_env: {Authorization: GOOD}, service_name: edge, sample: 0.5, "
      "parent_based: false, ca_file: a.turnout");
  EXPECT_EQ(settings.url, "http://127.0.0.1:1/v1/traces");
  EXPECT_EQ(settings.headers.at("authorization"), "Bearer secret");
  EXPECT_EQ(settings.resource.at("service.name"), "edge");
  EXPECT_EQ(settings.sample, 0.5);
  EXPECT_EQ(settings.is_parent_based, false);
  EXPECT_EQ(settings.ca_file, router_);
  EXPECT_EQ(with("url: 'http://127.0.0.1:1', enabled: false").url, "");
  for (const char* fields : {"url: 'secret:4317'", "headers_env: {a: BAD}", "headers_env: {a: Bearer secret}",
                             "headers_env: {a b: GOOD}", "sample: 2"})
    EXPECT_THAT(test::error_of([&] { with(fields); }),
                AllOf(HasSubstr("c.yaml:1:"), Not(HasSubstr("secret"))));
}

TEST_F(ServerConfig, ReadsEverySetting) {
  folder_.write("key", std::string(kAdminSecret) + "\n");
  const test::ScopedEnv secret("APP_KEY", kRoutingSecret);
  const Config config = read(R"(
host: 0.0.0.0
port: 9000
store: state/s.sqlite
workers: 3
allowed_hosts: Router.Internal
routers:
  - a.turnout
  - {file: a.turnout, name: b, check: key, check_tolerance: 0.05, least_accuracy: 0.9, needs_approval: true,
     watch_seconds: 0.25, refit_after: 7, model: key}
keys:
  - {name: app, kind: routing, env: APP_KEY}
  - {name: ops, kind: admin, file: key}
log: {enabled: false, texts: all, days: 2, rows: 5}
limits: {body_bytes: 1, texts: 2, connections: 3, queue_texts: 4, queue_bytes: 5, idle_seconds: 6,
         request_seconds: 7, response_seconds: 8, notice_seconds: 9, drain_seconds: 10}
)");
  EXPECT_EQ(std::tie(config.host, config.port, config.workers), std::tuple("0.0.0.0", 9000, 3));
  EXPECT_EQ(config.store, folder_ / "state/s.sqlite");
  EXPECT_EQ(config.allowed_hosts.at(0), "router.internal");
  EXPECT_EQ(config.routers.at(0).name, "a");
  const LiveOptions& b = config.routers.at(1);
  EXPECT_TRUE(b.name == "b" && b.file == router_ && b.check.at(0) == folder_ / "key" &&
              b.loading.model == b.check[0]);
  EXPECT_TRUE(b.check_tolerance == 0.05 && b.least_accuracy == 0.9 && b.needs_approval);
  EXPECT_TRUE(b.watch_every == 250ms && b.refit_after == 7);
  EXPECT_TRUE(config.keys.at(0).secret == kRoutingSecret && !config.keys[0].is_admin);
  EXPECT_TRUE(config.keys.at(1).secret == kAdminSecret && config.keys[1].is_admin);
  const Retention& log = config.retention;
  EXPECT_TRUE(!log.logs && log.texts == KeptTexts::kAll && log.age == 48h && log.rows == 5);
  const http::Limits& http = config.http;
  EXPECT_TRUE(http.body_bytes == 1 && config.max_texts == 2 && http.connections == 3);
  EXPECT_TRUE(config.queue.texts == 4 && config.queue.bytes == 5);
  EXPECT_TRUE(http.idle == 6s && http.request == 7s && http.response == 8s);
  EXPECT_TRUE(config.notice == 9s && config.drain == 10s);
}

TEST_F(ServerConfig, NamesTheLineOfAFault) {
  const std::pair<const char*, const char*> cases[] = {
      {"port: 1\nprot: 2", "c.yaml:2: 'prot' is not a setting; here there are host, port"},
      {"port: 1\n\nport: 2", "c.yaml:3: 'port' is given twice"},
      {"port: 65536", "c.yaml:1: 'port' must be a whole number from 0 to 65535, not '65536'"},
      {"port:\nhost: localhost", "c.yaml:1: 'port' needs one value"},
      {"host: example", "c.yaml:1: 'host' must be an IP address"},
      {"limits:\n  texts: -1", "c.yaml:2: 'texts' must be a whole number"},
      {"limits:\n  idle_seconds: nan", "c.yaml:2: 'idle_seconds' must be a number"},
      {"log:\n  texts: some", "c.yaml:2: 'texts' must be none or doubtful or all"},
      {"log:\n  sample: 2", "c.yaml:2: 'sample' must be a number from 0 to 1"},
      {"routers: a.turnout\nlog: {texts: none, sample: 0.1}", "but the log has 'texts: none'"},
      {"routers: a.turnout\nlog: {enabled: false, sample: 0.1}", "but the log has 'enabled: false'"},
      {"log: true", "c.yaml:1: 'log' must be lines of"},
      {"routers:\n  - a.turnout\n  - b.turnout", "c.yaml:3: an item of 'routers' names '"},
      {"routers:\n  - a.turnout\n  - a.turnout",
       "c.yaml:3: an item of 'routers' is a second router called 'a'"},
      {"routers:\n  - name: a", "c.yaml:2: an item of 'routers' needs a 'file'"},
      {"keys:\n  - {name: a, secret: hidden-0123456789}",
       "c.yaml:2: an item of 'keys' needs a 'name', a 'kind'"},
      {"keys:\n  - {name: a, kind: admin, secret: hidden}",
       "c.yaml:2: an item of 'keys' has a secret that must be 16"},
      {"keys:\n  - name: a\n    env: hidden", "c.yaml:3: 'env' names a variable that is not set"},
      {"keys:\n  - {name: a, kind: admin, secret: hidden-0123456789}\n  - {name: b, kind: routing, secret: "
       "hidden-0123456789}",
       "c.yaml:3: an item of 'keys' has the name or the secret of an earlier key"},
      {"port: 1\nhost: ]", "c.yaml:2: invalid YAML"},
      {"port: 1\n---\nport: 2", "c.yaml:3: invalid YAML: a second document"},
      {"", "nothing to serve"}};
  for (const auto& one : cases) {
    const std::string message = test::error_of([&] { read(one.first); });
    EXPECT_THAT(message, HasSubstr(one.second));
    EXPECT_THAT(message, Not(HasSubstr("hidden")));
  }
}

TEST_F(ServerConfig, LeavesLoopbackOnlyWithKeysOrConsent) {
  const std::string routers = "routers: a.turnout\n";
  EXPECT_EQ(read(routers + "host: '::1'").store, folder_ / "a.turnout.sqlite");
  EXPECT_THAT(test::error_of([&] { read(routers + "host: '::'"); }), HasSubstr("--allow-no-keys"));
  EXPECT_TRUE(read(routers + "host: 0.0.0.0\nallow_no_keys: true").keys.empty());
  const test::ScopedEnv key("TURNOUT_ADMIN_KEY", kAdminSecret);
  EXPECT_TRUE(read(routers + "host: 0.0.0.0").keys.at(0).is_admin);
  EXPECT_EQ(read(routers + "keys: {name: ops, kind: admin, env: TURNOUT_ADMIN_KEY}").keys.size(), 1);
  const test::ScopedEnv empty("TURNOUT_ROUTING_KEY", "");
  EXPECT_THAT(test::error_of([&] { read(routers); }), HasSubstr("TURNOUT_ROUTING_KEY must be 16"));
}

TEST_F(ServerConfig, TakesAStoresUrlAndNeverShowsIt) {
  const std::string url = "postgresql://me:hidden@127.0.0.1/db";
  EXPECT_EQ(read("routers: a.turnout\nstore: " + url).store, url);
  EXPECT_EQ(shown_store(url), "PostgreSQL");
  const test::ScopedEnv store("TURNOUT_STORE", url);
  EXPECT_EQ(read("routers: a.turnout").store, url);
  EXPECT_EQ(read("routers: a.turnout\nstore: own").store, folder_ / "own");
  for (const char* wrong : {"postgre://me:hidden@127.0.0.1/db", "dbname=db password=hidden", ""}) {
    const test::ScopedEnv wrong_store("TURNOUT_STORE", wrong);
    EXPECT_THAT(test::error_of([&] { read("routers: a.turnout"); }),
                testing::AllOf(HasSubstr("a URL"), Not(HasSubstr("hidden"))));
  }
}

using Headers = std::map<std::string, std::string>;

// The status of a refusal, or else "KEY trusted" or "KEY untrusted".
std::string outcome(const Config& config, const Headers& headers, Access access,
                    const std::string& body = "") {
  const auto admitted = authorize(config, {body.empty() ? "GET" : "POST", {}, {}, headers, body}, access);
  if (const auto* author = std::get_if<Author>(&admitted))
    return author->key + (author->trusted ? " trusted" : " untrusted");
  return std::to_string(std::get<http::Response>(admitted).status);
}

TEST(Authorize, FollowsTheConventionsOfTheEndpoint) {
  const Config config{.keys = {{"app", kRoutingSecret, false}}};
  const auto plain_error = [](int status, const std::string& /*code*/, const std::string& message,
                              const std::string& /*param*/) { return http::Response{status, message}; };
  const auto with = [&](const Headers& headers) {
    return authorize(config, {"POST", {}, {}, headers}, Access::kRouting, {"X-Api-Key", "", plain_error});
  };
  EXPECT_EQ(std::get<Author>(with({{"x-api-key", kRoutingSecret}})).key, "app");
  // Anthropic's clients send either header or both, and Azure's have their own.
  EXPECT_EQ(std::get<Author>(with({{"authorization", std::string("Bearer ") + kRoutingSecret}})).key, "app");
  EXPECT_EQ(std::get<Author>(with({{"authorization", "Bearer other"}, {"api-key", kRoutingSecret}})).key,
            "app");
  EXPECT_EQ(
      std::get<http::Response>(with({{"x-turnout-key", "other"}, {"x-api-key", kRoutingSecret}})).status,
      401);
  EXPECT_EQ(std::get<http::Response>(with({})).body, "this needs a key; send the header 'X-Api-Key: KEY'");
}

TEST(Authorize, TellsTheKindsOfKeyApart) {
  const Config config{.keys = {{"app", kRoutingSecret, false}, {"ops", kAdminSecret, true}}};
  const auto with = [&](const std::string& authorization, Access access) {
    return outcome(config, {{"authorization", authorization}}, access);
  };
  const std::string admin = kAdminSecret;
  EXPECT_EQ(outcome(config, {}, Access::kOpen), " untrusted");
  EXPECT_EQ(outcome(config, {}, Access::kRouting), "401");
  EXPECT_EQ(with(std::string("Bearer ") + kRoutingSecret, Access::kRouting), "app untrusted");
  EXPECT_EQ(with(std::string("Bearer ") + kRoutingSecret, Access::kAdmin), "403");
  EXPECT_EQ(with("bearer  " + admin, Access::kRouting), "ops trusted");
  EXPECT_EQ(with("Bearer " + admin, Access::kAdmin), "ops trusted");
  for (const std::string& wrong :
       {std::string("Bearer "), admin, "Basic " + admin, ("Bearer " + admin).append(admin),
        "Bearer " + admin.substr(0, 15), "Bearer " + admin.substr(0, 15) + "x"})
    EXPECT_EQ(with(wrong, Access::kRouting), "401") << wrong;
}

TEST(Authorize, KeepsOutOtherOriginsWithoutKeys) {
  const Config config{.allowed_hosts = {"router.test"}};
  const std::pair<Headers, bool> cases[] = {
      {{{"host", "LocalHost:80"}}, true},
      {{{"host", "[::1]:80"}}, true},
      {{{"host", "router.test"}, {"origin", "https://router.test"}}, true},
      {{{"host", "127.0.0.1:80"}, {"origin", "http://127.0.0.1:80"}, {"sec-fetch-site", "same-origin"}},
       true},
      {{{"host", "rebound.test:80"}, {"origin", "http://rebound.test:80"}, {"sec-fetch-site", "same-origin"}},
       false},
      {{{"host", "127.0.0.1.rebound.test"}}, false},
      {{{"host", "localhost:80"}, {"origin", "http://localhost:81"}}, false},
      {{{"host", "localhost"}, {"origin", "null"}}, false},
      {{{"host", "localhost"}, {"sec-fetch-site", "same-site"}}, false},
      {{{"host", "localhost"}, {"sec-fetch-site", "cross-site"}, {"sec-fetch-dest", "iframe"}}, false}};
  for (const auto& [headers, passes] : cases) {
    for (const Access access : {Access::kOpen, Access::kAdmin})
      EXPECT_EQ(outcome(config, headers, access), passes ? " trusted" : "403") << headers.at("host");
  }
  const Headers link = {
      {"host", "localhost"}, {"sec-fetch-site", "cross-site"}, {"sec-fetch-dest", "document"}};
  EXPECT_EQ(outcome(config, link, Access::kOpen), " trusted");
  EXPECT_EQ(outcome(config, link, Access::kRouting), "403");

  EXPECT_EQ(outcome(config, {{"content-type", "Application/JSON; charset=utf-8"}}, Access::kAdmin, "{}"),
            " trusted");
  EXPECT_EQ(outcome(config, {{"content-type", "text/plain; application/json"}}, Access::kAdmin, "{}"), "415");
  EXPECT_EQ(outcome(config, {}, Access::kAdmin, "{}"), "415");
}

}  // namespace
}  // namespace turnout::serving
