#include "hub/model_files.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/safetensors.h"
#include "base/utf8.h"
#include "hub/model_source.h"
#include "hub/shard_index.h"

namespace turnout {
namespace {

using FileNames = std::set<std::string>;

void add_tensors(const ModelSource& source, const std::string& name, TensorMap& tensors) {
  const std::filesystem::path path = source.folder() / name;
  Safetensors contents;
  try {
    contents = read_safetensors(path);
  } catch (const DamagedFile& error) {
    fail("{}; {}", error.what(), source.remedy(name));
  }
  tensors.merge(contents.tensors);
  if (!contents.tensors.empty()) {
    fail("{}: the tensor '{}' is in another shard too; use the shards of one saved model", path.string(),
         excerpt(contents.tensors.begin()->first));
  }
}

// Fetches and reads one file, and returns its SHA-256.
std::string load(ModelSource& source, const std::string& name, ModelFiles& model) {
  source.require(name);
  if (name == kConfigFile) {
    model.config_json = source.read_text(name);
  } else if (name == kTokenizerFile) {
    model.tokenizer_json = source.read_text(name);
  } else {
    add_tensors(source, name, model.tensors);
  }
  return source.checked_sha256(name);
}

FileNames read_shard_index(const ModelSource& source) {
  const std::string text = source.read_text(kShardIndexFile);
  source.checked_sha256(kShardIndexFile);
  try {
    return shard_names(text, (source.folder() / kShardIndexFile).string());
  } catch (const Error& error) {
    fail("{}; {}", error.what(), source.remedy(kShardIndexFile));
  }
}

FileNames weights_files(ModelSource& source) {
  // What is at hand comes first, so that a cached model needs no request.
  const bool sharded =
      !source.has(kWeightsFile) &&
      (source.has(kShardIndexFile) || (!source.fetch(kWeightsFile) && source.fetch(kShardIndexFile)));
  return sharded ? read_shard_index(source) : FileNames{kWeightsFile};
}

bool has_whole_model(const ModelSource& source) {
  const auto has = [&source](const std::string& name) { return source.has(name); };
  return has(kConfigFile) && has(kTokenizerFile) &&
         (has(kWeightsFile) || (has(kShardIndexFile) && std::ranges::all_of(read_shard_index(source), has)));
}

// An identity comes from a router file, and its names become paths.
void check_identity(const ModelIdentity& identity) {
  const auto& files = identity.sha256;
  const auto is_valid_file = [](const auto& file) {
    const auto& [name, sha256] = file;
    return (name == kConfigFile || name == kTokenizerFile || is_weights_name(name)) && is_sha256(sha256);
  };
  const bool valid_place = identity.commit.empty() ? identity.id.starts_with('/')
                                                   : is_repo_id(identity.id) && is_commit(identity.commit);
  if (!valid_place || !files.contains(kConfigFile) || !files.contains(kTokenizerFile) || files.size() < 3 ||
      !std::ranges::all_of(files, is_valid_file)) {
    fail("the record of the model '{}' is not valid; train the router again", excerpt(identity.id));
  }
}

ModelName where_to_seek(const ModelIdentity& identity, std::string_view location) {
  if (!location.empty()) {
    ModelName name = parse_model_name(location);
    if (name.repo == identity.id && name.revision.empty()) name.revision = identity.commit;
    return name;
  }
  if (!identity.commit.empty()) return {.repo = identity.id, .revision = identity.commit};
  if (std::error_code ignored; !std::filesystem::is_directory(identity.id, ignored)) {
    fail("{}: the model's folder is no longer there; put it back, or say with --model where it is now",
         printable(identity.id));
  }
  return {.folder = identity.id};
}

}  // namespace

ModelFiles open_model(std::string_view name, const ProgressCallback& progress, const ConfigCheck& check) {
  ModelSource source(parse_model_name(name), progress, has_whole_model);
  ModelFiles model;
  model.identity = {source.id(), source.commit(), {}};
  model.folder = source.folder();
  model.origin = source.origin();
  const auto add = [&](const std::string& file) { model.identity.sha256[file] = load(source, file, model); };

  add(kConfigFile);
  if (check) check(model.config_json, (source.folder() / kConfigFile).string());
  add(kTokenizerFile);
  for (const std::string& file : weights_files(source)) add(file);
  source.record_commit();
  return model;
}

ModelFiles reopen_model(const ModelIdentity& identity, std::string_view location,
                        const ProgressCallback& progress) {
  check_identity(identity);
  ModelSource source(where_to_seek(identity, location), progress, [&identity](const ModelSource& cached) {
    return std::ranges::all_of(identity.sha256, [&](const auto& file) { return cached.has(file.first); });
  });
  ModelFiles model;
  model.identity = identity;
  model.folder = source.folder();
  model.origin = source.origin();
  const auto add = [&](const std::string& file) {
    if (load(source, file, model) == identity.sha256.at(file)) return;
    const bool is_recorded_commit = !identity.commit.empty() && source.commit() == identity.commit;
    fail("{}: it is not the file that the router was trained with; {}, or train the router again",
         (source.folder() / file).string(),
         is_recorded_commit ? source.remedy(file) : "restore it, say with --model where the original is");
  };

  // The small files first, so that a wrong model is noticed before its weights are downloaded.
  add(kConfigFile);
  add(kTokenizerFile);
  for (const auto& [file, sha256] : identity.sha256) {
    if (is_weights_name(file)) add(file);
  }
  source.record_commit();
  return model;
}

}  // namespace turnout
