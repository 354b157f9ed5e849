#include "inference/hub/file_hash.h"
#include "inference/hub/hub_environment.h"
#include "inference/hub/mock_hub.h"
#include "inference/hub/model_name.h"
#include "inference/open_model.h"

namespace turnout::inference {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using Cache = MockHub;
using Folder = MockHub;
using Name = MockHub;
using Reopen = MockHub;

std::string failure_of(std::string_view name) {
  return error_of([&] { open_model(name); });
}

ModelFiles reopen_whole(const ModelIdentity& identity, std::string_view location = {}) {
  ModelFiles model = reopen_model(identity, location);
  fetch_weights(model);
  return model;
}

std::string write_folder(const TempDir& dir, const std::string& name, const Files& files) {
  fs::remove_all(dir / name);
  for (const auto& [file, contents] : files) dir.write((fs::path(name) / file).string(), contents);
  return fs::canonical(dir / name);
}

TEST_F(Name, AliasesAndRevisions) {
  EXPECT_EQ(parse_model_name("small").repo, "sentence-transformers/all-MiniLM-L6-v2");
  EXPECT_EQ(parse_model_name("accurate").repo, "sentence-transformers/all-mpnet-base-v2");
  const ModelName name = parse_model_name("multilingual@v1.0");
  EXPECT_EQ(name.repo, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2");
  EXPECT_EQ(name.revision, "v1.0");
  EXPECT_EQ(parse_model_name("gpt2").repo, "gpt2");
}

TEST_F(Name, WhatIsNoHubIdAsksNoServer) {
  for (const std::string path :
       {"./absent", "../absent", "/absent", "~/absent", "absent/", "a/b/c", "a.gguf"}) {
    EXPECT_EQ(failure_of(path), path + ": no such folder; check the path");
  }
  for (const char* name : {"", "a b", "a--b", "a/b..c", "a/-b", "a/b.git", "a/b?c", "caf\xC3\xA9", "@main"}) {
    EXPECT_THAT(failure_of(name), HasSubstr("neither a folder nor a hub id")) << name;
  }
  for (const char* name : {"a/b@", "a/b@../c", "a/b@c//d", "a/b@c d"}) {
    EXPECT_THAT(failure_of(name), HasSubstr("the revision is not valid")) << name;
  }
  EXPECT_THAT(failure_of(home.write("a.gguf", "").string()), HasSubstr("is a file; name a folder"));
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Name, RelativePathsComeAfterAliasesAndBeforeHubIds) {
  const std::string folder = write_folder(home, "small/a", files);
  const fs::path previous = fs::current_path();
  fs::current_path(home.path());
  EXPECT_EQ(parse_model_name("small").folder, "");
  EXPECT_EQ(parse_model_name("small/a").folder, folder);
  EXPECT_THAT(failure_of("small/b"), AllOf(HasSubstr("no such folder"), HasSubstr("small/b@main")));
  EXPECT_EQ(parse_model_name("small/b@main").repo, "small/b");
  fs::current_path(previous);
}

TEST_F(Folder, OpensWholeAndShardedModels) {
  const std::string folder = write_folder(home, "model", files);
  const ModelFiles model = open_model(folder + "/");
  EXPECT_EQ(model.identity.id, folder);
  EXPECT_EQ(model.identity.commit, "");
  EXPECT_EQ(value_of(model, "w"), 1);

  const ModelIdentity sharded = open_model(write_folder(home, "model", sharded_model())).identity;
  EXPECT_EQ(sharded.sha256.size(), 4);
  EXPECT_EQ(value_of(reopen_whole(sharded), "b"), 2);
}

TEST_F(Folder, NamesTheFileThatIsMissingOrCutOff) {
  for (const Files& model : {whole_model(), sharded_model()}) {
    for (const auto& [name, contents] : model) {
      if (name.ends_with("index.json")) continue;
      const fs::path file = fs::path(write_folder(home, "model", model)) / name;
      if (name.ends_with(".safetensors")) {
        fs::resize_file(file, 500);
        EXPECT_EQ(failure_of(file.parent_path().string()),
                  file.string() + ": it is cut off after 500 bytes; copy or download it again");
      }
      fs::remove(file);
      EXPECT_THAT(failure_of(file.parent_path().string()), StartsWith(file.string() + ": is missing"));
    }
  }
}

TEST_F(Folder, SaysWhatOtherFormatsLack) {
  const auto explains = [](const char* file) {
    return AllOf(HasSubstr(file), HasSubstr("safetensors weights"));
  };
  EXPECT_THAT(failure_of(write_folder(home, "model", {{"q4.gguf", ""}})), explains("q4.gguf"));
  files["model.safetensors"] = "version https://git-lfs.github.com/spec/v1\n";
  EXPECT_THAT(failure_of(write_folder(home, "model", files)), HasSubstr("git lfs pull"));
  files.erase("model.safetensors");
  files["pytorch_model.bin"] = "";
  EXPECT_THAT(failure_of(write_folder(home, "model", files)), explains("pytorch_model.bin"));
}

TEST_F(Folder, RefusesABadShardIndex) {
  files = sharded_model();
  files["2.safetensors"] = weights("a", 2);
  EXPECT_THAT(failure_of(write_folder(home, "model", files)), HasSubstr("'a' is in another shard too"));

  home.write("outside.safetensors", weights("a", 1));
  const Files faults{{"{", "invalid JSON"},
                     {"[]", "no \"weight_map\""},
                     {R"({"weight_map": {"a": 1}})", "1 is not the name"},
                     {R"({"weight_map": {"a": "../outside.safetensors"}})", "is not the name"}};
  for (const auto& [index, message] : faults) {
    files["model.safetensors.index.json"] = index;
    EXPECT_THAT(failure_of(write_folder(home, "model", files)),
                AllOf(HasSubstr("model.safetensors.index.json: "), HasSubstr(message)));
  }
}

TEST_F(Cache, RootFollowsTheVariables) {
  EXPECT_EQ(hub_cache_dir(), home / "hub");
  const ScopedEnv no_home("HF_HOME", std::nullopt);
  const ScopedEnv xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(hub_cache_dir(), "/xdg/huggingface/hub");
  const ScopedEnv old_name("HUGGINGFACE_HUB_CACHE", "/old");
  EXPECT_EQ(hub_cache_dir(), "/old");
  const ScopedEnv user("HOME", "/user");
  const ScopedEnv new_name("HF_HUB_CACHE", "~/new");
  EXPECT_EQ(hub_cache_dir(), "/user/new");
}

TEST_F(Cache, OpensEachLayoutOfThePythonClientWithNoRequest) {
  const std::string& bytes = files.at("model.safetensors");
  home.write((repo() / "refs/main").string(), commit);
  // A copy, as where there are no links; a link to a blob; and a link to a blob in the shared store.
  home.write(cached("config.json").string(), "{}\n");
  home.write((repo() / "blobs" / git_hash("[1]")).string(), "[1]");
  fs::create_symlink("../../blobs/" + git_hash("[1]"), cached("tokenizer.json"));
  fs::create_symlink(home.write("hub/blobs/" + std::string(64, 'c'), bytes),
                     repo() / "blobs" / weights_blob());
  fs::create_symlink("../../blobs/" + weights_blob(), cached("model.safetensors"));

  EXPECT_EQ(open_model("acme/tiny").identity.commit, commit);
  EXPECT_EQ(value_of(open_model("acme/tiny@" + commit), "w"), 1);
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Cache, OfflineUsesItOrNamesWhatItLacks) {
  open_model("acme/tiny");
  hub.take_requests();
  const ScopedEnv offline("HF_HUB_OFFLINE", "True");
  EXPECT_EQ(value_of(open_model("acme/tiny"), "w"), 1);
  EXPECT_THAT(failure_of("acme/other"), AllOf(StartsWith("acme/other: "), HasSubstr("HF_HUB_OFFLINE")));
  fs::remove(cached("tokenizer.json"));
  EXPECT_THAT(failure_of("acme/tiny"), HasSubstr("tokenizer.json is not in the cache"));
  EXPECT_TRUE(hub.take_requests().empty());
}

TEST_F(Cache, AnIncompleteSnapshotGivesWayToTheCurrentCommit) {
  open_model("acme/tiny");
  fs::remove(cached("tokenizer.json"));
  commit = std::string(40, 'b');
  EXPECT_EQ(open_model("acme/tiny").identity.commit, commit);
  EXPECT_EQ(read_file(repo() / "refs/main"), commit);
  EXPECT_EQ(storage.take_requests().size(), 1);  // the weights did not change
}

TEST_F(Cache, AnAlteredFileIsNamedAndItsRemedyWorks) {
  const ModelIdentity identity = open_model("acme/tiny").identity;
  for (const auto& [name, contents] : files) {
    change_last_byte(cached(name));
    EXPECT_THAT(failure_of("acme/tiny"),
                AllOf(StartsWith(cached(name).string() + ": it was altered"), HasSubstr("delete it")));
    fs::remove(cached(name));
    EXPECT_EQ(open_model("acme/tiny").identity, identity);
  }
  fs::resize_file(cached("model.safetensors"), 500);
  EXPECT_THAT(failure_of("acme/tiny"),
              HasSubstr("model.safetensors: it is cut off after 500 bytes; delete it"));
  fs::remove(repo() / "blobs" / weights_blob());
  EXPECT_EQ(open_model("acme/tiny").identity, identity);
}

TEST_F(Cache, AHashIsRememberedUntilTheFileChanges) {
  const fs::path file = home.write("file", "abc");
  const std::string hash = cached_hash(file, HashKind::kSha256);
  EXPECT_EQ(hash, sha256_hex({"abc"}));

  // Only a call that does not read the file can give back a doctored note.
  const fs::path note = fs::directory_iterator(home / "turnout/hashes")->path();
  std::string text = read_file(note);
  const std::string doctored(64, '0');
  home.write(note.string(), text.replace(text.find(hash), hash.size(), doctored));
  EXPECT_EQ(cached_hash(file, HashKind::kSha256), doctored);

  const auto modified = fs::last_write_time(file);
  change_last_byte(file);
  fs::last_write_time(file, modified);
  EXPECT_EQ(cached_hash(file, HashKind::kSha256), sha256_hex({"ab@"}));
  home.write(note.string(), "damaged");
  EXPECT_EQ(cached_hash(file, HashKind::kSha256), sha256_hex({"ab@"}));
}

TEST_F(Cache, HashesNeedNoWritableCache) {
  const fs::path file = home.write("file", "abc");
  const ScopedEnv cache("TURNOUT_CACHE", file.string());
  EXPECT_EQ(cached_hash(file, HashKind::kSha256), sha256_hex({"abc"}));
}

TEST_F(Reopen, FetchesTheRecordedCommitOnlyIfTheCacheLacksIt) {
  const ModelIdentity identity = open_model("acme/tiny").identity;
  for (const char* location : {"", "acme/tiny"}) {
    hub.take_requests();
    EXPECT_EQ(value_of(reopen_whole(identity, location), "w"), 1);
    EXPECT_TRUE(hub.take_requests().empty());
    fs::remove_all(repo());
    EXPECT_EQ(value_of(reopen_whole(identity, location), "w"), 1);
    EXPECT_THAT(hub.take_requests().at(0).target, HasSubstr(commit));
    EXPECT_FALSE(fs::exists(repo() / "refs"));
  }
}

TEST_F(Reopen, FindsTheSameFilesElsewhere) {
  const ModelIdentity identity = open_model(write_folder(home, "model", files)).identity;
  fs::rename(home / "model", home / "moved");
  EXPECT_THAT(error_of([&] { reopen_whole(identity); }), StartsWith(identity.id + ": the model's folder"));
  EXPECT_EQ(reopen_whole(identity, (home / "moved").string()).identity, identity);
  EXPECT_EQ(value_of(reopen_whole(identity, "acme/tiny"), "w"), 1);
}

TEST_F(Reopen, NamesTheFileThatDiffers) {
  for (const auto& [name, contents] : files) {
    const ModelIdentity identity = open_model(write_folder(home, "model", files)).identity;
    const fs::path file = fs::path(identity.id) / name;
    change_last_byte(file);
    EXPECT_THAT(error_of([&] { reopen_whole(identity); }),
                StartsWith(file.string() + ": it is not the file"));
  }
}

TEST_F(Reopen, ARecordCannotSendTheTokenToAnotherHost) {
  const ScopedEnv token("HF_TOKEN", "hf_secret");
  ModelIdentity record = open_model("acme/tiny").identity;
  storage.take_requests();
  const std::string host = storage.url().substr(storage.url().find("//") + 2);
  for (const std::string& id :
       {storage.url() + "/a/b", "//" + host + "/a", "@" + host + "/a", "a/b?to=" + host}) {
    record.id = id;
    EXPECT_THAT(error_of([&] { reopen_whole(record); }), HasSubstr("is not valid"));
    EXPECT_THROW(open_model(id), Error);  // as for a router that another engine made
  }
  EXPECT_THAT(storage.take_requests(), testing::IsEmpty());
}

TEST_F(Reopen, MakesNoPathOfAnInvalidRecord) {
  std::vector<ModelIdentity> records(4, open_model("acme/tiny").identity);
  records[0].id = "../tiny";
  records[1].commit = "..";
  records[2].sha256["../a.safetensors"] = weights_blob();
  records[3].sha256.erase("model.safetensors");
  for (const ModelIdentity& record : records) {
    EXPECT_THAT(error_of([&] { reopen_whole(record); }), HasSubstr("is not valid"));
  }
}

}  // namespace
}  // namespace turnout::inference
