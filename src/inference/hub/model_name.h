// What users call a model, and the checks on every name that becomes part of a path or a URL.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace turnout::inference {

inline constexpr std::string_view kAliasList = "small, accurate or multilingual";

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kShardIndexFile = "model.safetensors.index.json";

// A folder, or else a repository on the hub.
struct ModelName {
  std::filesystem::path folder{};  // absolute
  std::string repo{};
  std::string revision{};  // empty if none was given
};

// Where a model was found.
struct ModelOrigin {
  ModelName name;
  std::string commit;     // that the revision led to; empty for a folder
  bool resolved = false;  // by the hub, so that the cache may not know of it yet
};

// An alias comes first, then a folder that exists, then a hub id. Refuses what looks like a missing folder.
ModelName parse_model_name(std::string_view name);

bool is_repo_id(std::string_view text);
bool is_commit(std::string_view text);
bool is_sha256(std::string_view text);
// The hub names a file's contents by their SHA-256, or by their SHA-1 as a git blob.
bool is_blob_name(std::string_view text);
// "NAME.safetensors", with no folder.
bool is_weights_name(std::string_view text);

}  // namespace turnout::inference
