#include "router/model.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace turnout {

Model::Model(ModelFiles model_files)
    : files(std::move(model_files)),
      config(engine::parse_config(files.config_json, files.folder + "/config.json")),
      tokenizer(files.tokenizer_json, files.folder + "/tokenizer.json") {
  if (tokenizer.id_bound() > config.shape.vocabulary) {
    fail("{}/tokenizer.json: has {} tokens, but the model has {}; restore the model's own file", files.folder,
         tokenizer.id_bound(), config.shape.vocabulary);
  }
}

Model Model::open(std::string_view name, const ProgressCallback& progress) {
  return Model(open_model(name, progress, [](std::string_view json, std::string_view where) {
    engine::parse_config(json, where);
  }));
}

void Model::check_layer(std::optional<int> layer) const {
  if (layer && (*layer < 0 || *layer > config.shape.layers)) {
    fail<UsageError>("{} has no layer {}; choose one from 0 to {}", files.identity.id, *layer,
                     config.shape.layers);
  }
}

std::size_t Model::token_limit(std::optional<int> wanted, int fallback) const {
  if (wanted && (*wanted < 1 || *wanted > config.shape.max_tokens)) {
    fail<UsageError>("{} cannot read {} tokens; choose a limit from 1 to {}", files.identity.id, *wanted,
                     config.shape.max_tokens);
  }
  return wanted.value_or(std::min(fallback, config.shape.max_tokens));
}

}  // namespace turnout
