#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/tensor.h"
#include "hub/model_name.h"
#include "turnout/runtime.h"

namespace turnout {

// Which model, exactly. A router file records this.
struct ModelIdentity {
  std::string id;      // a hub id (never an alias) or an absolute folder
  std::string commit;  // empty for a folder
  // By file name: config.json, tokenizer.json and each weights file.
  std::map<std::string, std::string> sha256;

  bool operator==(const ModelIdentity&) const = default;
};

struct ModelFiles {
  ModelIdentity identity;
  std::string folder;  // where the files lie, for messages
  std::string config_json;
  std::string tokenizer_json;
  TensorMap tensors;                    // of all shards, memory-mapped, so only those that are used are read
  std::optional<ModelOrigin> origin{};  // of further files; none for a bundle
};

// Sees config.json before anything large is downloaded, and throws to refuse the model. `where` is its path.
using ConfigCheck = std::function<void(std::string_view config_json, std::string_view where)>;

// `name` is an alias, a hub id (optionally id@revision) or a folder. Downloads what the cache lacks.
ModelFiles open_model(std::string_view name, const ProgressCallback& progress = {},
                      const ConfigCheck& check = {});

// Opens exactly the files that `identity` describes, and fails, naming the file, if one differs.
// They are sought at `location` (a name as above) if that is not empty; the result keeps `identity`.
ModelFiles reopen_model(const ModelIdentity& identity, std::string_view location = {},
                        const ProgressCallback& progress = {});

}  // namespace turnout
