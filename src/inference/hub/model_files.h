#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/tensor.h"
#include "inference/hub/model_name.h"
#include "turnout/runtime.h"

namespace turnout::inference {

// Identifies a model exactly. A router file records this.
struct ModelIdentity {
  std::string id;      // a hub id (never an alias) or an absolute folder
  std::string commit;  // empty for a folder
  // By file name: config.json, tokenizer.json and each whole weights file, even if only part of it is cached.
  std::map<std::string, std::string> sha256;

  bool operator==(const ModelIdentity&) const = default;
};

struct ModelFiles {
  ModelIdentity identity;
  std::string folder;  // where the files lie, for messages
  std::string config_json;
  std::string tokenizer_json;
  TensorMap tensors;                    // of all shards, memory-mapped, so only those that are used are read
  std::optional<ModelOrigin> origin{};  // where to fetch further files; a bundle has none
};

// Sees config.json before anything large is downloaded, and throws to refuse the model. `where` is its path.
using ConfigCheck = std::function<void(std::string_view config_json, std::string_view where)>;

// The layer (0 for the embeddings) that a tensor belongs to, or nothing if it is not wanted.
using LayerOfTensor = std::function<std::optional<int>(std::string_view name)>;

// Reads a model's config and tokenizer, but no weights, downloading what the cache lacks. `name` is an alias,
// a hub id (optionally id@revision) or a folder.
ModelFiles begin_model(std::string_view name, const ProgressCallback& progress = {},
                       const ConfigCheck& check = {});

// Whether begin_model() and fetch_weights() would find this alias or hub id in the cache. It makes no
// request.
bool is_cached(std::string_view name);

// Asks the hub for a model that is not cached, and returns the error that opening it would give, if any.
std::optional<std::string> why_unobtainable(std::string_view name);

// The same as begin_model() for exactly the files that `identity` describes: this or fetch_weights() fails,
// naming the file, if one differs. They are sought at `location` (a name as above) if that is not empty; the
// result keeps `identity`.
ModelFiles reopen_model(const ModelIdentity& identity, std::string_view location = {},
                        const ProgressCallback& progress = {});

// The config.json that `identity` describes, if that needs no download.
std::optional<std::string> config_at_hand(const ModelIdentity& identity);

// Sets the tensors and completes the identity. Of a large model, only the wanted tensors are downloaded; an
// empty `wanted` asks for whole files. It may be called again.
void fetch_weights(ModelFiles& model, const LayerOfTensor& wanted = {},
                   const ProgressCallback& progress = {});

// The Jinja source in chat_template.jinja or tokenizer_config.json, which are downloaded if need be. They are
// no part of the model's identity.
std::optional<std::string> chat_template(const ModelFiles& model, const ProgressCallback& progress);

}  // namespace turnout::inference
