#include "inference/hub/model_name.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxRepoPartBytes = 96;
constexpr std::size_t kMaxNameBytes = 200;
constexpr std::size_t kSha1Digits = 40;
constexpr std::size_t kSha256Digits = 64;
constexpr std::size_t kNone = std::string_view::npos;

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kAliases{{
    {"small", "sentence-transformers/all-MiniLM-L6-v2"},
    {"accurate", "sentence-transformers/all-mpnet-base-v2"},
    {"multilingual", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"},
}};

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == kNone;
}

bool is_word_character(char c) {
  return is_ascii_alphanumeric(c) || c == '_';
}

// Safe as it is, both as one step of a path and in a URL.
bool is_plain_name(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes && is_word_character(text.front()) &&
         is_word_character(text.back()) && text.find("..") == kNone &&
         std::ranges::all_of(text, [](char c) { return is_word_character(c) || c == '-' || c == '.'; });
}

// A branch, a tag, a commit, or something like "refs/pr/1".
bool is_revision(std::string_view text) {
  return text.size() <= kMaxNameBytes && std::ranges::all_of(split(text, '/'), is_plain_name);
}

bool looks_like_path(std::string_view name) {
  return name.find_first_of("/.~") == 0 || name.ends_with('/') || std::ranges::count(name, '/') > 1 ||
         name.ends_with(".gguf") || name.ends_with(".safetensors") || name.ends_with(".bin");
}

ModelName existing_folder(std::string_view name) {
  std::error_code error;
  fs::path folder = fs::canonical(name, error);
  if (error) fail("{}: cannot open: {}; check the path", excerpt(name, kMaxNameBytes), error.message());
  if (!fs::is_directory(folder, error)) {
    fail("{}: is a file; name a folder that holds config.json, tokenizer.json and model.safetensors",
         excerpt(name, kMaxNameBytes));
  }
  return {.folder = std::move(folder)};
}

}  // namespace

ModelName parse_model_name(std::string_view name) {
  const std::size_t at = name.find('@');
  std::string_view repo = name.substr(0, at);
  const std::string_view revision = at == kNone ? "" : name.substr(at + 1);
  const std::string shown = excerpt(name, kMaxNameBytes);

  const auto* alias = std::ranges::find(kAliases, repo, &decltype(kAliases)::value_type::first);
  std::error_code error;
  if (alias != kAliases.end()) {
    repo = alias->second;
  } else if (name.find('\0') == kNone && (fs::exists(name, error) || error == std::errc::permission_denied)) {
    // A working folder that we may not search must not hide a hub id.
    if (!error || !is_repo_id(repo)) return existing_folder(name);
  } else if (looks_like_path(repo)) {
    fail("{}: no such folder; check the path", shown);
  } else if (at == kNone && is_repo_id(repo) && fs::is_directory(fs::path(repo).parent_path(), error)) {
    fail("{0}: no such folder; check the path, or write {0}@main if you mean the model on the hub", shown);
  }

  if (!is_repo_id(repo)) {
    fail("'{}' is neither a folder nor a hub id such as owner/name; give one of those, or {}", shown,
         kAliasList);
  }
  if (at != kNone && !is_revision(revision)) {
    fail("{}: the revision is not valid; put a branch, a tag or a commit after the @", shown);
  }
  return {.repo = std::string(repo), .revision = std::string(revision)};
}

bool is_repo_id(std::string_view text) {
  const auto is_part = [](std::string_view part) {
    return is_plain_name(part) && part.size() <= kMaxRepoPartBytes;
  };
  // The cache writes the slash as "--".
  if (text.find("--") != kNone || text.ends_with(".git")) return false;
  const std::size_t slash = text.find('/');
  return is_part(text.substr(0, slash)) && (slash == kNone || is_part(text.substr(slash + 1)));
}

bool is_commit(std::string_view text) {
  return is_hex(text, kSha1Digits);
}

bool is_sha256(std::string_view text) {
  return is_hex(text, kSha256Digits);
}

bool is_blob_name(std::string_view text) {
  return is_sha256(text) || is_hex(text, kSha1Digits);
}

bool is_weights_name(std::string_view text) {
  return is_plain_name(text) && text.ends_with(".safetensors");
}

}  // namespace turnout::inference
