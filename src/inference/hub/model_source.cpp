#include "inference/hub/model_source.h"

#include <utility>

#include "base/fail.h"
#include "base/file.h"
#include "base/mapped_file.h"
#include "base/utf8.h"
#include "inference/hub/file_hash.h"

namespace turnout::inference {
namespace {

namespace fs = std::filesystem;

// The largest tokenizer.json in common use has about 35 MB.
constexpr std::size_t kMaxTextBytes = 128'000'000;
constexpr const char* kWhatIsNeeded = "a model needs config.json, tokenizer.json and safetensors weights";

// The name of a weights file in a format that we do not read, unless there are safetensors beside it.
std::optional<std::string> foreign_weights(const fs::path& folder) {
  std::optional<std::string> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(".safetensors")) return std::nullopt;
    if (name.ends_with(".gguf") || name.starts_with("pytorch_model")) found = name;
  }
  return found;
}

}  // namespace

ModelSource::ModelSource(ModelName name, ProgressCallback progress, const IsWhole& is_whole)
    : origin_{std::move(name), ""}, progress_(std::move(progress)), folder_(origin_.name.folder) {
  if (!folder_.empty()) return;
  if (origin_.name.revision.empty()) origin_.name.revision = "main";
  cache_.emplace(origin_.name.repo);
  if (const auto cached = cache_->commit_of(origin_.name.revision)) {
    origin_.commit = *cached;
    folder_ = cache_->snapshot(origin_.commit);
    // Offline, going on lets the failure name the file that is lacking.
    if (hub_offline_variable() || is_whole(*this)) return;
  }
  const auto config = hub(fmt::format("the revision '{}'", origin_.name.revision), hub_cache_dir())
                          .describe(origin_.name.revision, kConfigFile);
  if (!config) fail_for_lack_of(kConfigFile);
  origin_.commit = config->commit;
  origin_.resolved = true;
  folder_ = cache_->snapshot(origin_.commit);
  if (!has(kConfigFile)) cache_->add(*config, *hub_, progress_);
}

ModelSource::ModelSource(ModelOrigin origin, ProgressCallback progress)
    : origin_(std::move(origin)), progress_(std::move(progress)), folder_(origin_.name.folder) {
  if (folder_.empty()) folder_ = cache_.emplace(origin_.name.repo).snapshot(origin_.commit);
}

bool ModelSource::has(const std::string& file) const {
  // A file that we may not look at counts as there, so that opening it reports the real cause.
  std::error_code error;
  return fs::exists(folder_ / file, error) || error == std::errc::permission_denied;
}

std::optional<RemoteFile> ModelSource::describe(const std::string& file) {
  if (!cache_) return std::nullopt;
  if (!described_.contains(file)) described_.emplace(file, hub(file, folder_).describe(origin_.commit, file));
  return described_.at(file);
}

bool ModelSource::fetch(const std::string& file) {
  if (has(file)) return true;
  const auto remote = describe(file);
  if (remote) cache_->add(*remote, *hub_, progress_);
  return remote.has_value();
}

void ModelSource::require(const std::string& file) {
  if (!fetch(file)) fail_for_lack_of(file);
}

void ModelSource::check_room(const std::map<std::string, RemoteFile>& files) const {
  if (cache_ && !files.empty()) cache_->check_room(files);
}

std::string ModelSource::read_text(const std::string& file) const {
  std::error_code unreadable;
  if (const std::uintmax_t size = fs::file_size(folder_ / file, unreadable);
      !unreadable && size > kMaxTextBytes) {
    fail("{}: it is larger than the limit of {} bytes; check that it is the right file",
         (folder_ / file).string(), kMaxTextBytes);
  }
  return read_file(folder_ / file);
}

std::string ModelSource::checked_sha256(const std::string& file) const {
  const fs::path path = folder_ / file;
  std::string sha256 = cached_hash(path, HashKind::kSha256);
  if (const auto blob = blob_of(path)) {
    const std::string name = blob->filename();
    if (name != (is_sha256(name) ? sha256 : cached_hash(path, HashKind::kGitBlob))) {
      fail("{}: it was altered or cut off after it was downloaded; {}", path.string(), remedy(file));
    }
  }
  return sha256;
}

std::string ModelSource::remedy(const std::string& file) const {
  // Deleting the link is enough, since a blob is checked before it is linked again.
  if (cache_) return "delete it, and it will be downloaded again";
  constexpr std::string_view kPointer = "version https://git-lfs.";
  if (MappedFile(folder_ / file, MappedFile::Keep::kOnRequest).read(0, kPointer.size()).bytes == kPointer) {
    return "it is only a Git LFS pointer, so run 'git lfs pull' in its folder";
  }
  return "copy or download it again";
}

void ModelSource::record_commit() const {
  if (origin_.resolved) cache_->record_commit(origin_.name.revision, origin_.commit);
}

HubClient& ModelSource::hub(const std::string& wanted, const fs::path& cache) {
  if (const auto variable = hub_offline_variable()) {
    fail(
        "{}: {} is not in the cache at {}, and {} forbids downloading; unset it, or name a folder that holds "
        "the model",
        origin_.name.repo, wanted, cache.string(), *variable);
  }
  if (!hub_) hub_.emplace(origin_.name.repo);
  return *hub_;
}

void ModelSource::fail_for_lack_of(const std::string& file) const {
  if (cache_) {
    fail("{}: has no {} at the revision '{}'; {}, so choose another, or convert this one into a folder",
         origin_.name.repo, file, origin_.name.revision, kWhatIsNeeded);
  }
  if (const auto foreign = foreign_weights(folder_)) {
    fail(
        "{}: has no {}, and the format of {} is not supported; {}, as save_pretrained() of transformers "
        "writes them{}",
        folder_.string(), file, excerpt(*foreign), kWhatIsNeeded,
        foreign->ends_with(".gguf") ? "; for llama.cpp, name the GGUF file itself" : "");
  }
  fail("{}: is missing; {}, so copy or download it again", (folder_ / file).string(), kWhatIsNeeded);
}

}  // namespace turnout::inference
