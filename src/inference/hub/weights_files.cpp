#include "inference/hub/weights_files.h"

#include <algorithm>
#include <map>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/json.h"
#include "base/number.h"
#include "base/safetensors.h"
#include "base/utf8.h"
#include "inference/hub/part_cache.h"

namespace turnout::inference {
namespace {

using FileNames = std::set<std::string>;
using RemoteFiles = std::map<std::string, RemoteFile>;

// The aliases' models are smaller than this. Whole files take more room, but serve other programs too.
constexpr std::uint64_t kDefaultWholeMegabytes = 500;

double whole_model_bytes() {
  constexpr const char* kVariable = "TURNOUT_WHOLE_MODEL_MB";
  std::uint64_t megabytes = kDefaultWholeMegabytes;
  if (const auto text = environment(kVariable)) {
    const std::optional<std::uint64_t> given = to_number<std::uint64_t>(*text);
    if (!given) {
      fail("{} is '{}', which is not a whole number; correct it or unset it", kVariable, excerpt(*text));
    }
    megabytes = *given;
  }
  return static_cast<double>(megabytes) * 1e6;
}

std::optional<RemoteFile> recorded(const ModelSource& source, const std::string& name) {
  if (source.commit().empty()) return std::nullopt;
  return PartCache(source.id()).recorded(source.commit(), name);
}

bool has_some_of(const ModelSource& source, const std::string& name) {
  return source.has(name) || recorded(source, name);
}

// The files that the index names, each checked to be a plain file name.
FileNames shard_names(std::string_view index_json, std::string_view where) {
  const Json index = parse_json(index_json, where);
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object() || weight_map->empty()) {
    fail("{}: it has no \"weight_map\" from tensors to files", where);
  }
  FileNames names;
  for (const Json& name : *weight_map) {
    if (!name.is_string() || !is_weights_name(name.get_ref<const std::string&>())) {
      fail("{}: {} is not the name of a safetensors file beside it", where, excerpt(dump_json(name)));
    }
    names.insert(name.get<std::string>());
  }
  return names;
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

TensorMap read_whole(const ModelSource& source, const std::string& name) {
  try {
    return read_safetensors(source.folder() / name).tensors;
  } catch (const DamagedFile& error) {
    fail("{}; {}", error.what(), source.remedy(name));
  }
}

// The files that are not in the folder.
RemoteFiles describe_absent(ModelSource& source, const FileNames& names) {
  RemoteFiles absent;
  for (const std::string& name : names) {
    if (source.has(name)) continue;
    auto file = recorded(source, name);
    if (!file) file = source.describe(name);
    if (!file) source.fail_for_lack_of(name);
    absent[name] = *file;
  }
  return absent;
}

bool is_large(const ModelSource& source, const FileNames& names, const RemoteFiles& absent) {
  double bytes = 0;
  for (const std::string& name : names) {
    std::error_code unreadable;
    const std::uint64_t size = absent.contains(name)
                                   ? absent.at(name).size
                                   : std::filesystem::file_size(source.folder() / name, unreadable);
    if (!unreadable) bytes += static_cast<double>(size);
  }
  return bytes > whole_model_bytes();
}

// Takes out of `absent` the files that can be had in part, and checks that the disk has room for the parts.
std::map<std::string, PartialFile> plan_parts(ModelSource& source, RemoteFiles& absent,
                                              const LayerOfTensor& wanted) {
  const PartCache cache(source.id());
  std::map<std::string, PartialFile> parts;
  std::uint64_t missing = 0;
  for (const auto& entry : absent) {
    const RemoteFile& file = entry.second;
    if (RepoCache(source.id()).has_blob(file)) continue;  // from another commit
    // The identity of a model needs the SHA-256 of the whole file, which only the hub can tell.
    if (!is_sha256(file.blob) || !cache.record(file)) continue;
    PartialFile partial(cache, file, [&source, name = file.name, folder = cache.folder()]() -> HubClient& {
      return source.hub(fmt::format("a verified copy of the layers in use of {}", name), folder);
    });
    if (!partial.plan(wanted)) continue;
    missing += partial.missing_bytes();
    parts.emplace(file.name, std::move(partial));
  }
  cache.check_room(missing);
  std::erase_if(absent, [&parts](const auto& entry) { return parts.contains(entry.first); });
  return parts;
}

}  // namespace

bool has_weights(const ModelSource& source) {
  const auto has = [&source](const std::string& name) { return has_some_of(source, name); };
  return has(kWeightsFile) ||
         (source.has(kShardIndexFile) && std::ranges::all_of(read_shard_index(source), has));
}

FileNames weights_names(ModelSource& source) {
  // Cached files come first, so that a cached model needs no request.
  const bool sharded =
      !has_some_of(source, kWeightsFile) &&
      (source.has(kShardIndexFile) || (!source.describe(kWeightsFile) && source.fetch(kShardIndexFile)));
  return sharded ? read_shard_index(source) : FileNames{kWeightsFile};
}

TensorMap fetch_tensors(ModelSource& source, const FileNames& names, const LayerOfTensor& wanted,
                        const HashCheck& check, const ProgressCallback& progress) {
  RemoteFiles absent = describe_absent(source, names);
  for (const auto& [name, file] : absent) {
    if (is_sha256(file.blob)) check(name, file.blob);
  }
  std::map<std::string, PartialFile> parts;
  if (wanted && !absent.empty() && is_large(source, names, absent))
    parts = plan_parts(source, absent, wanted);
  source.check_room(absent);

  TensorMap tensors;
  for (const std::string& name : names) {
    auto found = parts.contains(name) ? parts.at(name).fetch(progress) : std::nullopt;
    if (!found) {
      source.require(name);
      found = read_whole(source, name);
      check(name, source.checked_sha256(name));
    }
    tensors.merge(*found);
    if (!found->empty()) {
      fail("{}: the tensor '{}' is in another shard too; use the shards of one saved model",
           (source.folder() / name).string(), excerpt(found->begin()->first));
    }
  }
  return tensors;
}

}  // namespace turnout::inference
