#include <csignal>
#include <thread>

#include "cli/program.h"
#include "routing/llm/mock_llm.h"
#include "serving/http/raw_client.h"

namespace turnout::cli {
namespace {

using namespace test;

using testing::HasSubstr;

class Serve : public Program {
 protected:
  void SetUp() override { std::filesystem::copy_file(fixture("routers/v1/turnout.turnout"), router_); }

  ScopedEnv no_routing_key_{"TURNOUT_ROUTING_KEY", std::nullopt};
  ScopedEnv no_admin_key_{"TURNOUT_ADMIN_KEY", std::nullopt};
};

// Gives up after about half a minute.
bool eventually(const std::function<bool()>& holds) {
  for (int i = 0; i < 3000 && !holds(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return holds();
}

TEST_F(Serve, KeepsAMisplacedUrlsPasswordToItself) {
  const std::string url = "postgresql://user:hunter2@host/database";
  for (const Result& outcome : {turnout({"serve", router_, url}), turnout({"migrate", router_, "x", url})})
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("postgresql://..."), testing::Not(HasSubstr("hunter2"))));
}

TEST_F(Serve, AsksAnLlmOnlyAtAUrlThatItWasGiven) {
  MockServer theirs(in_turn({says("digits")}));
  const MockServer mine(in_turn({says("marks")}));
  const std::string own = std::exchange(router_, folder_ / "theirs.turnout");
  train("m", {"--method", "llm", "--set", "url=" + theirs.url()});
  const Result refused = turnout({"serve", router_, "--port", "0"});
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.err, AllOf(HasSubstr(theirs.url()), HasSubstr("llm_url")));

  const std::string config = folder_.write(
      "llm.yaml", "store: llm.sqlite\nrouters: [{file: theirs.turnout, llm_url: '" + mine.url() + "'}]");
  const auto opened = [&](std::string_view name) {
    return open(streams_.write(name, "").c_str(), O_RDWR | O_CLOEXEC);
  };
  for (Strings command : {Strings{router_, own, "--llm-url", mine.url()}, {"--config", config}}) {
    command.insert(command.begin(), {TURNOUT_PROGRAM, "serve", "--port", "0"});
    const pid_t server = start(command, opened("in"), opened("out"), opened("err"));
    ASSERT_TRUE(eventually([&] { return read_file(streams_ / "out").ends_with('\n'); }))
        << read_file(streams_ / "err");
    const std::string url = read_file(streams_ / "out");
    const std::string request =
        request_text("POST /v1/route", "Content-Type: application/json\r\n", R"({"text": "a secret"})");
    EXPECT_THAT(RawClient(std::stoi(url.substr(url.rfind(':') + 1))).ask(request).body,
                HasSubstr(R"("route":"marks")"));
    kill(server, SIGTERM);
    EXPECT_EQ(wait_for(server), 0);
  }
  EXPECT_THAT(theirs.take_requests(), testing::IsEmpty());
}

TEST_F(Serve, RoutesReloadsAndDrains) {
  const auto opened = [&](std::string_view name) {
    return open(streams_.write(name, "").c_str(), O_RDWR | O_CLOEXEC);
  };
  const pid_t server =
      start({TURNOUT_PROGRAM, "serve", router_, "--port", "0"}, opened("in"), opened("out"), opened("err"));
  EXPECT_TRUE(eventually([&] { return read_file(streams_ / "out").ends_with('\n'); }))
      << read_file(streams_ / "err");
  const std::string url = read_file(streams_ / "out");
  EXPECT_THAT(url, testing::MatchesRegex("http://127.0.0.1:[0-9]+\n"));
  EXPECT_TRUE(std::filesystem::exists(router_ + ".sqlite"));
  {
    RawClient client(std::stoi(url.substr(url.rfind(':') + 1)));
    kill(server, SIGHUP);
    EXPECT_TRUE(eventually([&] {
      return client.ask(request_text("GET /metrics")).body.find("outcome=\"unchanged\"") != std::string::npos;
    }));

    const std::string body = R"({"text": "b c d f"})";
    const std::string request =
        request_text("POST /v1/route", "Content-Type: application/json\r\nExpect: 100-continue\r\n", body);
    EXPECT_EQ(client.ask(request.substr(0, request.size() - body.size())).status, 100);
    kill(server, SIGTERM);
    EXPECT_TRUE(
        eventually([&] { return read_file(streams_ / "err").find("in flight") != std::string::npos; }));
    EXPECT_THAT(client.ask(body).body, HasSubstr(R"("route":"letters")"));
  }
  EXPECT_EQ(wait_for(server), 0);
  EXPECT_THAT(read_file(streams_ / "err"), testing::EndsWith("turnout: stopped\n"));
}

TEST_F(Serve, ChangesFollowARenamedFileAndRouteOrStopTheStart) {
  // Serves one request, and gives the body of its response.
  const auto ask = [&](Strings arguments, const std::string& request) {
    const auto opened = [&](std::string_view name) {
      return open(streams_.write(name, "").c_str(), O_RDWR | O_CLOEXEC);
    };
    arguments.insert(arguments.begin(), {TURNOUT_PROGRAM, "serve", "--port", "0"});
    const pid_t server = start(arguments, opened("in"), opened("out"), opened("err"));
    std::string body;
    if (eventually([&] { return read_file(streams_ / "out").ends_with('\n'); })) {
      const std::string url = read_file(streams_ / "out");
      body = RawClient(std::stoi(url.substr(url.rfind(':') + 1))).ask(request).body;
    }
    kill(server, SIGTERM);
    EXPECT_EQ(wait_for(server), 0) << read_file(streams_ / "err");
    return body;
  };
  const std::string json = "Content-Type: application/json\r\n";
  const std::string feedback =
      request_text("POST /v1/feedback", json, R"({"text": "1 2 3 4 2", "route": "letters"})");
  const std::string routing = request_text("POST /v1/route", json, R"({"text": "1 2 3 4 2"})");
  EXPECT_THAT(ask({router_}, feedback), HasSubstr(R"("status":"applied")"));
  const std::string renamed = folder_ / "renamed.router";
  std::filesystem::rename(router_, renamed);
  ASSERT_EQ(turnout({"learn", renamed, "--rename", "letters=words"}).status, 0);
  EXPECT_THAT(ask({renamed}, routing), HasSubstr(R"("route":"words","verdict")"));

  const std::string config =
      folder_.write("c.yaml",
                    "store: renamed.router.sqlite\n"
                    "routers: [{file: renamed.router, name: a}, {file: renamed.router, name: b}]");
  expect_failure(turnout({"serve", "--port", "0", "--config", config}), 1, {"--move-changes 'renamed="});
  expect_failure(turnout({"serve", renamed, "--move-route", "words"}), 2, {"OLD=NEW"});
  EXPECT_THAT(ask({"--config", config, "--move-changes", "renamed=a"}, routing),
              HasSubstr(R"("route":"words","verdict")"));
}

TEST_F(Serve, ExplainsASavedRequestAndLeavesNoStore) {
  const std::string config = folder_.write("c.yaml", R"(routers: test.router
keys: [{name: ci, kind: routing, secret: the-secret-of-the-key}]
gateway:
  upstreams: {name: u, url: "http://127.0.0.1:1/v1", protocols: messages, models: [digits, letters]}
  rules: {name: builds, when: {key: ci, header: {X-Job: a}}, route: letters})");
  const auto explain = [&](Strings more, const std::string& body) {
    more.insert(more.begin(), {"explain", "--config", config, "--input", "-"});
    return turnout(more, body);
  };
  const std::string body =
      R"({"model":"auto","system":"s","messages":[{"role":"user","content":"1 2 3 4 2"}]})";
  EXPECT_THAT(explain({}, body).out, HasSubstr("Goes to   digits on u (route)\n"));
  EXPECT_THAT(explain({"--key", "ci", "--header", "x-job: a"}, "\xEF\xBB\xBF" + body).out,
              AllOf(HasSubstr("builds"), HasSubstr("letters on u (rule)")));
  EXPECT_THAT(explain({"--protocol", "chat"}, body).out, HasSubstr("Refused   400 no_able_upstream"));
  expect_failure(explain({}, R"({"model":"auto",})"), 1, {"column 17"});
  expect_failure(explain({"--model", "opus"}, body), 2, {"give --ask"});
  expect_failure(explain({"--key", "the-secret-of-the-key"}, body), 2, {"not its secret"});
  EXPECT_FALSE(std::filesystem::exists(router_ + ".sqlite"));
}

TEST_F(Serve, ChecksItsSettingsWithoutStarting) {
  const std::string config = folder_.write("c.yaml", "routers: test.router\nhost: 0.0.0.0\n");
  expect_failure(turnout({"serve", "--dry-run", "--config", config}), 2, {"without keys", "--allow-no-keys"});
  EXPECT_EQ(turnout({"serve", "--dry-run", "--config", config, "--host", "localhost"}).out,
            "The configuration is valid, with 1 router and 0 keys.\n");
  expect_failure(turnout({"serve", "--dry-run", "--config", config, router_}), 2, {"in one place"});
  expect_failure(turnout({"serve", "--dry-run", router_, router_}), 2, {"two routers are called 'test'"});
  expect_failure(turnout({"serve", "--dry-run", router_ + "s"}), 1, {"no such file"});
  EXPECT_FALSE(std::filesystem::exists(router_ + ".sqlite"));
}

}  // namespace
}  // namespace turnout::cli
