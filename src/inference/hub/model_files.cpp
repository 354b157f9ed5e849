#include "inference/hub/model_files.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/hub/model_source.h"
#include "inference/hub/weights_files.h"

namespace turnout::inference {
namespace {

bool has_small_files(const ModelSource& source) {
  return source.has(kConfigFile) && source.has(kTokenizerFile);
}

bool has_model(const ModelSource& source) {
  return has_small_files(source) && has_weights(source);
}

// Adds a file's hash to the identity, or checks it against the one that is there.
void identify(ModelIdentity& identity, const ModelSource& source, const std::string& file,
              const std::string& sha256) {
  if (identity.sha256.try_emplace(file, sha256).first->second == sha256) return;
  const bool is_cached_copy =
      !identity.commit.empty() && source.commit() == identity.commit && source.has(file);
  fail("{}: it is not the file that the router was trained with; {}, or train the router again",
       (source.folder() / file).string(),
       is_cached_copy ? source.remedy(file) : "restore it, say with --model where the original is");
}

ModelFiles read_small_files(ModelSource& source, ModelIdentity identity, const ConfigCheck& check) {
  const auto read = [&](const std::string& file) {
    source.require(file);
    std::string text = source.read_text(file);
    identify(identity, source, file, source.checked_sha256(file));
    return text;
  };
  ModelFiles model;
  model.config_json = read(kConfigFile);
  if (check) check(model.config_json, (source.folder() / kConfigFile).string());
  model.tokenizer_json = read(kTokenizerFile);
  model.identity = std::move(identity);
  model.folder = source.folder();
  model.origin = source.origin();
  return model;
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

ModelName name_to_open(const ModelIdentity& identity, std::string_view location) {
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

ModelFiles begin_model(std::string_view name, const ProgressCallback& progress, const ConfigCheck& check) {
  ModelSource source(parse_model_name(name), progress, has_model);
  return read_small_files(source, {source.id(), source.commit(), {}}, check);
}

bool is_cached(std::string_view name) {
  const ModelName parsed = parse_model_name(name);
  const auto commit = RepoCache(parsed.repo).commit_of(parsed.revision.empty() ? "main" : parsed.revision);
  return commit && has_model(ModelSource(ModelOrigin{parsed, *commit}, {}));
}

std::optional<std::string> why_unobtainable(std::string_view name) {
  try {
    ModelSource source(parse_model_name(name), {}, has_model);
    // Offline, a snapshot that lacks some of its files gets this far.
    if (!has_model(source)) source.hub("a part of it", source.folder());
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

ModelFiles reopen_model(const ModelIdentity& identity, std::string_view location,
                        const ProgressCallback& progress) {
  check_identity(identity);
  ModelSource source(name_to_open(identity, location), progress, [&identity](const ModelSource& cached) {
    return cached.commit() == identity.commit ? has_small_files(cached) : has_model(cached);
  });
  return read_small_files(source, identity, {});
}

std::optional<std::string> config_at_hand(const ModelIdentity& identity) {
  check_identity(identity);
  const ModelName name =
      identity.commit.empty() ? ModelName{.folder = identity.id} : ModelName{.repo = identity.id};
  const ModelSource source(ModelOrigin{name, identity.commit}, {});
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(source.folder() / kConfigFile, ignored) ||
      source.checked_sha256(kConfigFile) != identity.sha256.at(kConfigFile))
    return std::nullopt;
  return source.read_text(kConfigFile);
}

void fetch_weights(ModelFiles& model, const LayerOfTensor& wanted, const ProgressCallback& progress) {
  if (!model.origin) return;
  ModelSource source(*model.origin, progress);
  std::set<std::string> names;
  for (const auto& [file, sha256] : model.identity.sha256) {
    if (is_weights_name(file)) names.insert(file);
  }
  if (names.empty()) names = weights_names(source);

  ModelIdentity identity = model.identity;  // after a failure, it must not name only some of the shards
  const auto check = [&](const std::string& file, const std::string& sha256) {
    identify(identity, source, file, sha256);
  };
  model.tensors = fetch_tensors(source, names, wanted, check, progress);
  model.identity = std::move(identity);
  source.record_commit();
}

}  // namespace turnout::inference
