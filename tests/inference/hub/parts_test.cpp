#include "base/resource_limits.h"
#include "inference/hub/mock_hub.h"
#include "inference/open_model.h"

namespace turnout::inference {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

constexpr std::size_t kTensorBytes = 4000;
constexpr std::size_t kBlock = 1 << 20;

// Each tensor's name starts with its layer, and its values are 10 plus its place in the list.
std::string weights_of(const std::vector<std::string>& names, std::size_t bytes = kTensorBytes) {
  Safetensors contents;
  for (const std::string& name : names) {
    const std::vector<float> values(bytes / 4, static_cast<float>(10 + contents.tensors.size()));
    contents.tensors[name] = Tensor::of(values, {values.size()});
  }
  const TempDir dir;
  write_safetensors(dir / "w", contents);
  return read_file(dir / "w");
}

ModelFiles fetch(int layers, const ProgressCallback& progress = {}) {
  ModelFiles model = begin_model("acme/tiny");
  const auto wanted = [layers](std::string_view name) {
    return name[0] - '0' <= layers ? std::optional(name[0] - '0') : std::nullopt;
  };
  fetch_weights(model, wanted, progress);
  return model;
}

std::string failure_of(int layers) {
  return error_of([&] { fetch(layers); });
}

class Parts : public MockHub {
 protected:
  Parts() { files["model.safetensors"] = weights_of({"0a", "1a", "1b", "2a", "3a", "head"}); }

  // The sizes of the ranges asked for since the last call, but for those at the start. 0 stands for a whole
  // file.
  std::vector<std::size_t> sizes_asked() {
    std::vector<std::size_t> sizes;
    for (const MockRequest& request : storage.take_requests()) {
      const auto range = closed_range(request);
      if (!range || range->first > 0) sizes.push_back(range ? range->second - range->first : 0);
    }
    return sizes;
  }

  std::vector<fs::path> cached_parts() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(home / "turnout/parts")) {
      if (entry.is_regular_file() && entry.file_size() > 0) paths.push_back(entry);
    }
    return paths;
  }

  // From then on, the storage flips a bit of this byte of the file in every range that has it.
  void damage(std::size_t offset) {
    tamper_with_storage = [offset](const MockRequest& request, MockReply& reply) {
      const auto [begin, end] = closed_range(request).value();
      if (begin <= offset && offset < end) reply.body[offset - begin] ^= 1;
    };
  }

  ScopedEnv all_are_large{"TURNOUT_WHOLE_MODEL_MB", "0"};
};

TEST_F(Parts, KeepsOnlyTheLayersInUseAndGrowsByRanges) {
  files["model.safetensors"] = weights_of({"0a", "1a", "1b", "2a", "3a", "head"}, kBlock);
  const ModelFiles shallow = fetch(1);
  EXPECT_THAT(shallow.tensors, ElementsAre(Key("0a"), Key("1a"), Key("1b")));
  EXPECT_EQ(value_of(shallow, "1b"), 12);
  EXPECT_THAT(sizes_asked(), ElementsAre(kBlock, 2 * kBlock, 3 * kBlock));
  EXPECT_EQ(std::distance(fs::directory_iterator(repo() / "blobs"), {}), 2);
  std::size_t kept = 0;
  for (const fs::path& part : cached_parts()) kept += fs::file_size(part);
  EXPECT_EQ(kept / kBlock, 3);

  std::vector<std::uint64_t> done;
  const ModelFiles deep = fetch(3, [&](const Progress& progress) {
    EXPECT_EQ(progress.total, 2 * kBlock);
    done.push_back(progress.done);
  });
  EXPECT_EQ(value_of(deep, "3a"), 14);
  EXPECT_THAT(sizes_asked(), ElementsAre(2 * kBlock, 2 * kBlock));  // the header puts each across two blocks
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), 2 * kBlock);
  EXPECT_EQ(deep.identity, open_model("acme/tiny").identity);
}

TEST_F(Parts, OfAShardWithNoLayerInUseOnlyTheHeaderIsFetched) {
  files = sharded_model();
  files["1.safetensors"] = weights_of({"0a"});
  files["2.safetensors"] = weights_of({"1a", "head"});
  EXPECT_THAT(fetch(0).tensors, ElementsAre(Key("0a")));
  EXPECT_THAT(sizes_asked(), ElementsAre(kTensorBytes));
  EXPECT_EQ(value_of(fetch(1), "1a"), 10);
  EXPECT_THAT(sizes_asked(), ElementsAre(kTensorBytes, kTensorBytes));
}

TEST_F(Parts, ADamagedDownloadIsRefusedAndNotKept) {
  const std::string& whole = files.at("model.safetensors");
  // In a tensor's name, in the first tensor, and in one that is not wanted.
  for (const std::size_t offset : {whole.find("1b") + 1, whole.size() - 6 * kTensorBytes, whole.size() - 1}) {
    fs::remove_all(home / "turnout");
    damage(offset);
    EXPECT_THAT(failure_of(1), HasSubstr("does not match its hash")) << offset;
    tamper_with_storage = nullptr;
    const ModelFiles model = fetch(1);
    EXPECT_EQ(model.tensors.at("0a").floats().front(), 10);
    EXPECT_EQ(value_of(model, "1b"), 12);
  }
}

TEST_F(Parts, ALaterLayerIsVerifiedToo) {
  fetch(1);
  damage(files.at("model.safetensors").size() - 2 * kTensorBytes - 1);
  EXPECT_THAT(failure_of(2), HasSubstr("does not match its hash"));
  tamper_with_storage = nullptr;
  EXPECT_EQ(value_of(fetch(2), "2a"), 13);
}

TEST_F(Parts, NoneIsUsedBeforeTheWholeHasMatched) {
  const std::size_t size = files.at("model.safetensors").size();
  damage(size - 6 * kTensorBytes);
  const auto abandon = [size](const Progress& progress) {
    if (progress.done > size - 4 * kTensorBytes) throw std::range_error("enough");
  };
  EXPECT_THROW(fetch(1, abandon), std::range_error);
  tamper_with_storage = nullptr;
  home.write("hub/models--acme--tiny/refs/main", commit);
  {
    const ScopedEnv offline("HF_HUB_OFFLINE", "1");
    EXPECT_THAT(failure_of(0), HasSubstr("a verified copy"));
  }
  EXPECT_THAT(failure_of(0), HasSubstr("does not match its hash"));
  EXPECT_EQ(fetch(0).tensors.at("0a").floats().front(), 10);
}

// The first release stored a part as it came, after a checksum that vouches only for the disk.
TEST_F(Parts, ThatWereNeverVerifiedAreReplaced) {
  const std::size_t begin = files.at("model.safetensors").size() - 6 * kTensorBytes;
  const std::string damaged(kTensorBytes, 'x');
  const std::uint64_t sum = fast_hash(damaged, fast_hash(weights_blob(), begin));
  home.write(
      fmt::format("turnout/parts/models--acme--tiny/{}/{}-{}", weights_blob(), begin, begin + kTensorBytes),
      std::string(reinterpret_cast<const char*>(&sum), sizeof sum) + std::string(56, '\0') + damaged);
  EXPECT_EQ(value_of(fetch(0), "0a"), 10);
}

TEST_F(Parts, NeedNoRequestAfterwardsAndOfflineNameWhatIsLacking) {
  fetch(2);
  hub.take_requests();
  EXPECT_EQ(value_of(fetch(2), "2a"), 13);
  const ScopedEnv offline("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(value_of(fetch(1), "1a"), 11);
  EXPECT_THAT(failure_of(3), AllOf(HasSubstr("layers in use"), HasSubstr("HF_HUB_OFFLINE")));
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(Parts, AreNotUsedForASmallModelOrAFileThatIsCached) {
  {
    const ScopedEnv usual("TURNOUT_WHOLE_MODEL_MB", std::nullopt);
    fetch(1);
  }
  EXPECT_THAT(sizes_asked(), ElementsAre(0));
  EXPECT_EQ(value_of(fetch(1), "head"), 15);
  fs::remove(cached("model.safetensors"));  // its blob stays
  EXPECT_EQ(value_of(fetch(1), "head"), 15);
  EXPECT_THAT(storage.take_requests(), IsEmpty());

  fs::remove_all(repo());
  const ScopedEnv wrong("TURNOUT_WHOLE_MODEL_MB", "2G");
  EXPECT_THAT(failure_of(1), HasSubstr("TURNOUT_WHOLE_MODEL_MB is '2G'"));
}

TEST_F(Parts, GiveWayToTheWholeFileUnlessTheRangeIsServedExactly) {
  const std::string& whole = files.at("model.safetensors");
  const std::vector<Tamper> servers{[&](const MockRequest&, MockReply& reply) { reply = {.body = whole}; },
                                    [&](const MockRequest& request, MockReply& reply) {
                                      if (!request.header("range").starts_with("bytes=0-"))
                                        reply = {.body = whole};
                                    },
                                    [](const MockRequest&, MockReply& reply) {
                                      if (reply.status == 206) reply.headers["Content-Range"] += "0";
                                    }};
  for (const Tamper& server : servers) {
    fs::remove_all(repo());
    fs::remove_all(home / "turnout");
    tamper_with_storage = server;
    EXPECT_EQ(value_of(fetch(1), "1b"), 12);
    EXPECT_EQ(read_file(cached("model.safetensors")), whole);
  }
}

TEST_F(Parts, GiveWayToTheWholeFileIfOurCacheCannotBeWritten) {
  const ScopedEnv cache("TURNOUT_CACHE", home.write("file", "").string());
  EXPECT_EQ(value_of(fetch(1), "head"), 15);
}

TEST_F(Parts, ResumeAfterABrokenConnection) {
  tamper_with_storage = [](const MockRequest&, MockReply& reply) {
    if (reply.body.size() > 3000) reply.cut_after = 3000;
  };
  EXPECT_EQ(value_of(fetch(1), "1b"), 12);
  EXPECT_THAT(sizes_asked(), ElementsAre(4000, 1000, 8000, 5000, 2000, 12000, 9000, 6000, 3000));
}

TEST_F(Parts, ResumeInsideALargeTensorAfterTheCallerAbandonedIt) {
  constexpr std::size_t kStep = 32 << 20;
  files["model.safetensors"] = weights_of({"0a"}, kStep + 400);
  const auto abandon = [](const Progress& progress) {
    if (progress.done > progress.total - 400) throw std::range_error("enough");
  };
  tamper_with_storage = [calls = 0](const MockRequest&, MockReply& reply) mutable {
    if (reply.body.size() == 400 && ++calls == 1) reply.cut_after = 100;
  };
  EXPECT_THROW(fetch(0, abandon), std::range_error);
  EXPECT_THAT(sizes_asked(), ElementsAre(kStep, 400));
  EXPECT_TRUE(files["model.safetensors"].ends_with(fetch(0).tensors.at("0a").bytes));
  EXPECT_THAT(sizes_asked(), ElementsAre(400));
}

TEST_F(Parts, AnyThatIsDamagedIsFetchedAgain) {
  const std::string expected = content_checksum({{}, fetch(1).tensors});
  ASSERT_EQ(cached_parts().size(), 4);  // the record, the blocks' hashes, and two layers
  for (const fs::path& part : cached_parts()) {
    for (const bool cut_off : {false, true}) {
      cut_off ? fs::resize_file(part, fs::file_size(part) - 3) : change_last_byte(part);
      {
        const ScopedEnv offline("HF_HUB_OFFLINE", "1");
        EXPECT_THAT(failure_of(1), HasSubstr("is not in the cache"));
      }
      storage.take_requests();
      EXPECT_EQ(content_checksum({{}, fetch(1).tensors}), expected);
      EXPECT_LE(storage.take_requests().size(), part.filename() == "blocks" ? 5 : 1);
    }
  }
}

TEST_F(Parts, OfDifferentFilesAreNotMixed) {
  const ModelIdentity identity = fetch(1).identity;
  files["model.safetensors"].back() = '@';
  storage.take_requests();
  EXPECT_THAT(failure_of(2), HasSubstr("holds parts of another model.safetensors"));

  fs::remove_all(home / "turnout");
  ModelFiles reopened = reopen_model(identity);
  EXPECT_THAT(error_of([&] { fetch_weights(reopened); }), HasSubstr("not the file that the router was"));
  EXPECT_THAT(storage.take_requests(), IsEmpty());
}

TEST_F(Parts, SeveralCallersShareOneDownload) {
  {
    std::vector<std::jthread> callers(4);
    for (auto& caller : callers) caller = std::jthread([] { EXPECT_EQ(value_of(fetch(1), "1b"), 12); });
  }
  EXPECT_THAT(sizes_asked(), ElementsAre(kTensorBytes, 2 * kTensorBytes, 3 * kTensorBytes));
}

TEST_F(Parts, RefusesABadHeaderAndLayersLargerThanTheDisk) {
  files["model.safetensors"] = "<html>Sign in</html>";
  EXPECT_THAT(failure_of(1), HasSubstr("model.safetensors on the hub: it is not in the safetensors format"));

  fs::remove_all(home / "turnout");
  constexpr std::uint64_t kHuge = 1'000'000'000'000'000'000;
  const std::string header =
      fmt::format(R"({{"0a":{{"dtype":"U8","shape":[{0}],"data_offsets":[0,{0}]}}}})", kHuge);
  files["model.safetensors"] = static_cast<char>(header.size()) + std::string(7, '\0') + header;
  const std::string size = std::to_string(8 + header.size() + kHuge);
  tamper_with_hub = [&](const MockRequest&, MockReply& reply) {
    if (reply.status == 302) reply.headers["X-Linked-Size"] = size;
  };
  tamper_with_storage = [&](const MockRequest&, MockReply& reply) {
    reply.headers["Content-Range"] = fmt::format("bytes 0-{}/{}", reply.body.size() - 1, size);
  };
  EXPECT_THAT(failure_of(1),
              AllOf(HasSubstr("needs 1000000000000 MB, more than the disk has"), HasSubstr("TURNOUT_CACHE")));
  EXPECT_THAT(sizes_asked(), IsEmpty());
}

TEST(MemoryLimit, IsTheLeastOfTheMachineAndItsCgroups) {
  const TempDir root;
  const std::uint64_t physical = memory_limit(root.path());
  root.write("proc/self/cgroup", "0::/a/b\n3:memory:/c\n2:cpu:/d\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "max\n");
  root.write("sys/fs/cgroup/memory/c/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("sys/fs/cgroup/cpu/d/memory.max", "1\n");
  EXPECT_EQ(memory_limit(root.path()), physical);
  root.write("sys/fs/cgroup/a/memory.max", "5000\n");
  EXPECT_EQ(memory_limit(root.path()), 5000);
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(memory_limit(root.path()), 4000);
}

}  // namespace
}  // namespace turnout::inference
