// Chooses the back end for a model's name.
#include <filesystem>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/engine/config.h"
#include "inference/model/model.h"
#ifdef TURNOUT_LLAMA
#include "inference/llama/llama_backbone.h"
#endif

namespace turnout::inference {

bool opens_externally(std::string_view name) {
  std::error_code ignored;
  return name.ends_with(".gguf") && !std::filesystem::is_directory(name, ignored);
}

Model Model::open(std::string_view name, const ProgressCallback& progress, [[maybe_unused]] int threads) {
  if (!opens_externally(name)) return from_files(begin_model(name, progress, engine::parse_config));
#ifdef TURNOUT_LLAMA
  const llama::OpenedModel opened = llama::open(name, threads);
  return from_external(opened.backbone, opened.name);
#else
  constexpr std::size_t kShownBytes = 200;
  fail(
      "{}: GGUF models run on llama.cpp, which this build lacks; build turnout with -DTURNOUT_LLAMA=ON, as "
      "docs/prefill.md shows, or name the same model's hub id or folder with --model",
      excerpt(name, kShownBytes));
#endif
}

}  // namespace turnout::inference
