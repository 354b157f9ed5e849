#include <fcntl.h>

#include <fstream>

#include "base/file_descriptor.h"
#include "engine/engine.h"
#include "support/support.h"

namespace turnout::engine {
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

  Engine start(const ModelFiles& files) {
    return {files, parse_config(files.config_json, "config.json"), {3, 60, Precision::kInt8}, pool};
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

}  // namespace
}  // namespace turnout::engine
