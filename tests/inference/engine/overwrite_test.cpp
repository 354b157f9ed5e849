#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "base/file.h"
#include "inference/engine/engine.h"
#include "inference/open_model.h"
#include "support/support.h"

namespace turnout::inference::engine {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// The parameter says whether the files can be leased.
class OverwrittenWeights : public testing::TestWithParam<bool> {
 protected:
  OverwrittenWeights() {
    fs::copy(test::fixture("models/bert"), dir / "model");
    start(open_model((dir / "model").string()));  // fills the packed cache
    for (const auto& entry : fs::recursive_directory_iterator(dir.path())) {
      if (entry.path().extension() != ".safetensors") continue;
      mapped.push_back(entry);
      if (!GetParam()) writers.emplace_back(open(entry.path().c_str(), O_WRONLY | O_CLOEXEC));
    }
  }

  Engine start(const ModelFiles& files, Precision precision = Precision::kInt8) {
    return {files, parse_config(files.config_json, "config.json"), {3, 60, precision}, pool};
  }
  static std::vector<float> features(const Engine& engine) {
    const std::vector<Prompt> prompts{{{2, 17, 99, 3}, 0, 4}};
    return extract_features(engine, prompts, {{3}});
  }

  test::TempDir dir;
  test::ScopedEnv cache{"TURNOUT_CACHE", dir / "cache"};
  ThreadPool pool{1};
  std::vector<fs::path> mapped;
  std::vector<FileDescriptor> writers;
};

INSTANTIATE_TEST_SUITE_P(Engine, OverwrittenWeights, testing::Bool());

TEST_P(OverwrittenWeights, ChangeNoResult) {
  ASSERT_GE(mapped.size(), 4);  // the model's, and three packed layers
  const ModelFiles files = open_model((dir / "model").string());
  const Engine engine = start(files);
  const std::vector<float> before = features(engine);
  for (const fs::path& file : mapped) {
    const std::string other(fs::file_size(file), 'x');
    std::ofstream(file) << other;
  }
  EXPECT_EQ(features(engine), before);
  for (const fs::path& file : mapped) fs::resize_file(file, 0);
  EXPECT_EQ(features(engine), before);
  if (GetParam()) return;
  EXPECT_THAT(test::error_of([&] { engine.tensors_in_use(); }), HasSubstr("was overwritten"));
  EXPECT_THAT(test::error_of([&] { start(files); }), HasSubstr("was overwritten"));
}

using UnleasedWeights = OverwrittenWeights;
INSTANTIATE_TEST_SUITE_P(Engine, UnleasedWeights, testing::Values(false));

// Such a file can be cut at any instant. Here any touch of its mapping ends the process, as it would then.
TEST_P(UnleasedWeights, AreNeverReadThroughTheirMapping) {
  for (const std::string family : {"bert", "mpnet", "qwen2", "qwen3"}) {
    fs::copy(test::fixture("models/" + family), dir / family);
    const FileDescriptor writer(open((dir / family / "model.safetensors").c_str(), O_WRONLY | O_CLOEXEC));
    const ModelFiles files = open_model((dir / family).string());
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    const auto& words =
        std::ranges::find_if(files.tensors, [](const auto& one) {
          return one.first.ends_with("word_embeddings.weight") || one.first.ends_with("embed_tokens.weight");
        })->second.bytes;
    const auto protect = [&](std::string_view bytes, int access) {
      const std::size_t before = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
      EXPECT_EQ(mprotect(const_cast<char*>(bytes.data() - before), before + bytes.size(), access), 0);
    };
    const std::vector<float> expected =
        features(start(open_model(test::fixture("models/" + family).string()), Precision::kF32));
    for (const auto& [name, tensor] : files.tensors) protect(tensor.bytes, PROT_NONE);
    protect(words, PROT_READ);  // the kernel copies these, and fails without a signal
    EXPECT_EQ(features(start(files, Precision::kF32)), expected) << family;
  }
}

}  // namespace
}  // namespace turnout::inference::engine
