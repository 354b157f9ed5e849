#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "inference/hub/mock_hub.h"
#include "inference/open_model.h"

namespace turnout::inference {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Download = MockHub;

std::string download_failure(std::string_view name = "acme/tiny") {
  return error_of([&] { open_model(name); });
}

std::vector<std::string> ranges_asked_of(MockServer& server) {
  std::vector<std::string> ranges;
  for (const MockRequest& request : server.take_requests()) ranges.push_back(request.header("range"));
  return ranges;
}

TEST_F(Download, FillsTheCacheAsThePythonClientDoes) {
  const ModelFiles model = open_model("acme/tiny");
  EXPECT_EQ(model.config_json, "{}\n");
  EXPECT_EQ(model.tokenizer_json, "[1]");
  EXPECT_EQ(value_of(model, "w"), 1);
  ModelIdentity expected{"acme/tiny", commit, {}};
  for (const auto& [name, contents] : files) expected.sha256[name] = sha256_hex({contents});
  EXPECT_EQ(model.identity, expected);

  EXPECT_EQ(read_file(repo() / "refs/main"), commit);
  // What `git hash-object` gives for "{}\n".
  EXPECT_EQ(fs::read_symlink(cached("config.json")), "../../blobs/0967ef424bce6791893e9a57bb952f80fd536e93");
  EXPECT_EQ(fs::read_symlink(cached("model.safetensors")), "../../blobs/" + weights_blob());
  EXPECT_EQ(std::distance(fs::directory_iterator(repo() / "blobs"), {}), 3);
}

TEST_F(Download, ResolvesTheRevisionOnce) {
  open_model("acme/tiny@refs/pr/1");
  const auto requests = hub.take_requests();
  EXPECT_EQ(requests.at(0).target, "/acme/tiny/resolve/refs%2Fpr%2F1/config.json");
  for (const MockRequest& request : std::span(requests).subspan(1)) {
    EXPECT_THAT(request.target, testing::AnyOf(HasSubstr(commit), HasSubstr("/small/")));
  }
  EXPECT_EQ(read_file(repo() / "refs/refs/pr/1"), commit);
}

TEST_F(Download, SendsTheTokenToTheHubAlone) {
  home.write("token", "from-file\n");
  open_model("acme/tiny");
  for (const auto& request : hub.take_requests())
    EXPECT_EQ(request.header("authorization"), "Bearer from-file");
  EXPECT_EQ(storage.take_requests().at(0).header("authorization"), "");

  const ScopedEnv token("HF_TOKEN", "from-variable");
  open_model("acme/other");
  EXPECT_EQ(hub.take_requests().at(0).header("authorization"), "Bearer from-variable");
}

TEST_F(Download, FollowsAMirrorThatRedirectsToTheHub) {
  const MockServer mirror(
      [&](const MockRequest& request) { return MockReply{308, {{"Location", hub.url() + request.target}}}; });
  const ScopedEnv endpoint("HF_ENDPOINT", mirror.url());
  EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1);
}

TEST_F(Download, FetchesShardsFromAMirrorThatSendsNoErrorCodes) {
  files = sharded_model();
  tamper_with_hub = [](const MockRequest&, MockReply& reply) {
    if (reply.status == 404) reply = {404};
  };
  const ModelFiles model = open_model("acme/tiny");
  EXPECT_EQ(value_of(model, "a"), 1);
  EXPECT_EQ(value_of(model, "b"), 2);
  hub.take_requests();
  EXPECT_EQ(open_model("acme/tiny").identity, model.identity);
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Download, ChecksTheConfigBeforeAnythingElseIsFetched) {
  const auto refuse = [](std::string_view json, std::string_view where) {
    throw Error(fmt::format("{} {}", where, json));
  };
  EXPECT_EQ(error_of([&] { open_model("acme/tiny", {}, refuse); }), cached("config.json").string() + " {}\n");
  for (const auto& request : hub.take_requests()) EXPECT_THAT(request.target, HasSubstr("config.json"));
}

TEST_F(Download, ResumesForAsLongAsItAdvancesAndReportsProgress) {
  tamper_with_storage = [](const MockRequest&, MockReply& reply) { reply.cut_after = 600; };
  std::vector<std::uint64_t> done;
  const ModelFiles model = open_model("acme/tiny", [&](const Progress& progress) {
    EXPECT_EQ(progress.unit, Progress::Unit::kBytes);
    if (progress.task != "downloading model.safetensors") return;
    EXPECT_EQ(progress.total, 4128);
    done.push_back(progress.done);
  });
  EXPECT_EQ(value_of(model, "w"), 1);
  EXPECT_THAT(done, ElementsAre(0, 600, 1200, 1800, 2400, 3000, 3600, 4128));
  EXPECT_THAT(ranges_asked_of(storage), ElementsAre("", "bytes=600-", "bytes=1200-", "bytes=1800-",
                                                    "bytes=2400-", "bytes=3000-", "bytes=3600-"));
}

TEST_F(Download, ResumesAfterTheCallerAbandonedIt) {
  tamper_with_storage = [](const MockRequest& request, MockReply& reply) {
    if (request.header("range").empty()) reply.cut_after = 600;
  };
  const auto abandon = [](const Progress& progress) {
    if (progress.done == 600) throw std::range_error("enough");
  };
  EXPECT_THROW(open_model("acme/tiny", abandon), std::range_error);
  EXPECT_FALSE(fs::exists(repo() / "refs/main"));
  EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1);
  EXPECT_THAT(ranges_asked_of(storage), ElementsAre("", "bytes=600-"));
}

TEST_F(Download, StartsAgainIfTheRangeIsIgnored) {
  const std::string& whole = files.at("model.safetensors");
  home.write((repo() / "blobs" / (weights_blob() + ".incomplete")).string(), whole.substr(0, 600));
  tamper_with_storage = [&](const MockRequest&, MockReply& reply) { reply = {.body = whole}; };
  EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1);
  EXPECT_THAT(ranges_asked_of(storage), ElementsAre("bytes=600-"));
}

TEST_F(Download, DiscardsAWrongPartialFile) {
  for (const std::size_t size : {600, 4128, 9999}) {
    fs::remove_all(repo());
    home.write((repo() / "blobs" / (weights_blob() + ".incomplete")).string(), std::string(size, 'x'));
    EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1);
  }
  EXPECT_THAT(ranges_asked_of(storage), ElementsAre("bytes=600-", "", "", ""));
}

TEST_F(Download, RetriesWhileTheServerIsBusy) {
  tamper_with_storage = [calls = 0](const MockRequest&, MockReply& reply) mutable {
    if (++calls <= 2) reply = calls == 1 ? MockReply{503} : MockReply{429, {{"Retry-After", "0"}}};
  };
  EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1);
  EXPECT_EQ(storage.take_requests().size(), 3);
}

TEST_F(Download, GivesUpAfterFiveAttemptsOrIfToldToWaitLong) {
  for (const auto& [wait, attempts] : {std::pair{"0", 5}, {"3600", 1}}) {
    const MockReply busy{502, {{"Retry-After", wait}}};
    tamper_with_hub = [busy](const MockRequest&, MockReply& reply) { reply = busy; };
    EXPECT_THAT(download_failure(), HasSubstr("answered HTTP 502 for config.json; try again later"));
    EXPECT_EQ(hub.take_requests().size(), attempts);
  }
}

TEST_F(Download, KeepsNothingThatFailsItsHash) {
  tamper_with_storage = [](const MockRequest&, MockReply& reply) { reply.body.back() = '@'; };
  EXPECT_THAT(download_failure(), HasSubstr("the download of model.safetensors does not match its hash"));
  EXPECT_EQ(std::distance(fs::directory_iterator(repo() / "blobs"), {}), 2);

  tamper_with_storage = [](const MockRequest&, MockReply& reply) { reply.body += "more"; };
  EXPECT_THAT(download_failure(), HasSubstr("no part of model.safetensors"));
}

TEST_F(Download, RefusesAFileLargerThanTheDisk) {
  tamper_with_hub = [](const MockRequest&, MockReply& reply) {
    if (reply.status == 302) reply.headers["X-Linked-Size"] = "1000000000000000000";
  };
  EXPECT_THAT(download_failure(), HasSubstr("more than the disk has"));
  EXPECT_TRUE(storage.take_requests().empty());
}

TEST_F(Download, MakesNoPathOfAnInvalidCommitOrHash) {
  for (const std::string header : {"X-Repo-Commit", "ETag"}) {
    tamper_with_hub = [header](const MockRequest&, MockReply& reply) { reply.headers[header] = "../../x"; };
    EXPECT_THAT(download_failure(), HasSubstr(header == "ETag" ? "no valid hash" : "no valid commit"));
  }
  tamper_with_hub = {};
  EXPECT_THAT(download_failure("acme/tiny@" + std::string(40, 'b')), HasSubstr("no valid commit"));
  EXPECT_TRUE(fs::is_empty(home.path()));
}

TEST_F(Download, TellsRefusalsApart) {
  const std::vector<std::pair<MockReply, std::string>> cases{
      {{401, {{"X-Error-Code", "GatedRepo"}}}, "acme/tiny: is gated; accept its terms"},
      {{401, {{"X-Error-Code", "RepoNotFound"}}}, "acme/tiny: no such model"},
      {{404}, "acme/tiny: no such model"},
      {{401, {{"X-Error-Message", "Invalid credentials in Authorization header"}}}, "rejected the token"},
      {{404, {{"X-Error-Code", "RevisionNotFound"}}}, "acme/tiny: has no revision 'main'"},
      {{404, {{"X-Error-Code", "EntryNotFound"}}}, "acme/tiny: has no config.json"},
  };
  for (const auto& refusal : cases) {
    tamper_with_hub = [&](const MockRequest&, MockReply& reply) { reply = refusal.first; };
    EXPECT_THAT(download_failure(), HasSubstr(refusal.second));
    EXPECT_EQ(hub.take_requests().size(), 1);
  }
  tamper_with_hub = {};
  files.erase("model.safetensors");
  EXPECT_THAT(download_failure(), HasSubstr("acme/tiny: has no model.safetensors"));
}

TEST_F(Download, SaysWhatToDoWithoutANetwork) {
  const LoopbackPort closed;
  const ScopedEnv endpoint("HF_ENDPOINT", closed.url());
  EXPECT_THAT(download_failure(),
              AllOf(HasSubstr("cannot be reached (" + closed.url()), HasSubstr("name a folder")));
}

TEST_F(Download, SaysWhatToDoIfTheCacheCannotBeWritten) {
  const ScopedEnv cache("HF_HUB_CACHE", home.write("file", "").string());
  EXPECT_THAT(download_failure(), AllOf(HasSubstr("cannot write"), HasSubstr("set HF_HUB_CACHE")));
}

TEST_F(Download, WaitsForTheLockAndUsesWhatItsHolderFetched) {
  const fs::path lock = home.write("hub/.locks/models--acme--tiny/" + weights_blob() + ".lock", "");
  const int descriptor = open(lock.c_str(), O_RDWR | O_CLOEXEC);
  ASSERT_EQ(flock(descriptor, LOCK_EX), 0);
  const ModelFiles model = open_model("acme/tiny", [&](const Progress& progress) {
    if (progress.task != "downloading model.safetensors" || progress.done > 0) return;
    home.write((repo() / "blobs" / weights_blob()).string(), files.at("model.safetensors"));
    flock(descriptor, LOCK_UN);
  });
  close(descriptor);
  EXPECT_EQ(value_of(model, "w"), 1);
  EXPECT_TRUE(storage.take_requests().empty());
}

TEST_F(Download, SeveralCallersShareOneDownload) {
  {
    std::vector<std::jthread> callers(4);
    for (auto& caller : callers)
      caller = std::jthread([] { EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1); });
  }
  EXPECT_EQ(storage.take_requests().size(), 1);
}

}  // namespace
}  // namespace turnout::inference
