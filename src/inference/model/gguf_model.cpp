#include "inference/model/gguf_model.h"

#include <filesystem>

#include "base/fail.h"
#include "base/utf8.h"
#ifdef TURNOUT_LLAMA
#include "inference/llama/llama_backbone.h"
#endif

namespace turnout::inference {

bool is_gguf_name(std::string_view name) {
  std::error_code ignored;
  return name.ends_with(".gguf") && !std::filesystem::is_directory(name, ignored);
}

Model open_gguf(std::string_view path, [[maybe_unused]] int threads) {
#ifdef TURNOUT_LLAMA
  const llama::OpenedModel opened = llama::open(path, threads);
  return Model(opened.backbone, opened.name);
#else
  constexpr std::size_t kShownBytes = 200;
  fail(
      "{}: GGUF models run on llama.cpp, which this build lacks; build turnout with -DTURNOUT_LLAMA=ON, as "
      "docs/llama-cpp.md shows, or name the same model's hub id or folder with --model",
      excerpt(path, kShownBytes));
#endif
}

}  // namespace turnout::inference
