#pragma once

#include <fmt/core.h>

#include <fstream>
#include <map>

#include "base/file.h"
#include "base/hash.h"
#include "base/safetensors.h"
#include "inference/hub/model_files.h"
#include "support/mock_server.h"

namespace turnout::test {

using Files = std::map<std::string, std::string>;

// A safetensors file with one tensor of 1,000 equal values.
inline std::string weights(const std::string& tensor, float value) {
  const TempDir dir;
  write_safetensors(dir / "w", {{}, {{tensor, Tensor::of(std::vector<float>(1000, value), {1000})}}});
  return read_file(dir / "w");
}

inline Files whole_model() {
  return {{"config.json", "{}\n"}, {"tokenizer.json", "[1]"}, {"model.safetensors", weights("w", 1)}};
}

inline Files sharded_model() {
  return {{"config.json", "{}\n"},
          {"tokenizer.json", "[1]"},
          {"model.safetensors.index.json", R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})"},
          {"1.safetensors", weights("a", 1)},
          {"2.safetensors", weights("b", 2)}};
}

inline float value_of(const inference::ModelFiles& model, std::string_view tensor) {
  return tensor_named(model.tensors, tensor).floats().back();
}

// Keeps the inode and the size.
inline void change_last_byte(const std::filesystem::path& path) {
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(-1, std::ios::end).put('@');
}

// The begin and the end of "Range: bytes=FIRST-LAST".
inline std::optional<std::pair<std::size_t, std::size_t>> closed_range(const MockRequest& request) {
  const std::string range = request.header("range");
  if (range.empty() || range.ends_with('-')) return std::nullopt;
  return std::pair(std::stoul(range.substr(range.find('=') + 1)),
                   std::stoul(range.substr(range.find('-') + 1)) + 1);
}

inline MockReply serve_range(const MockRequest& request, const std::string& contents) {
  const auto range = closed_range(request);
  if (!range) return serve_bytes(request, contents);
  const auto [begin, end] = *range;
  return {206,
          {{"Content-Range", fmt::format("bytes {}-{}/{}", begin, end - 1, contents.size())}},
          contents.substr(begin, end - begin)};
}

// A hub with one model under every name, and an empty cache. As on the real one, weights are a redirect to
// another host, and small files a redirect within the hub.
class MockHub : public testing::Test {
 public:
  // May change a reply before it is sent.
  using Tamper = std::function<void(const MockRequest&, MockReply&)>;

  std::filesystem::path repo() const { return home / "hub/models--acme--tiny"; }
  std::filesystem::path cached(const std::string& file) const { return repo() / "snapshots" / commit / file; }
  std::string weights_blob() const { return sha256_hex({files.at("model.safetensors")}); }

  static std::string git_hash(const std::string& contents) {
    return sha1_hex({"blob ", std::to_string(contents.size()), std::string(1, '\0'), contents});
  }

  MockReply answer_as_hub(const MockRequest& request) const {
    const std::string name = request.target.substr(request.target.rfind('/') + 1);
    if (!files.contains(name)) return {404, {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", commit}}};
    const std::string& contents = files.at(name);
    if (name.ends_with(".safetensors")) {
      return {302,
              {{"Location", storage.url() + "/" + name},
               {"X-Repo-Commit", commit},
               {"ETag", "\"of-the-redirect\""},
               {"X-Linked-Etag", fmt::format("\"{}\"", sha256_hex({contents}))},
               {"X-Linked-Size", std::to_string(contents.size())}}};
    }
    if (!request.target.starts_with("/small/")) {
      return {307, {{"Location", "/small/" + name}, {"X-Repo-Commit", commit}}};
    }
    MockReply reply = serve_bytes(request, contents);
    reply.headers.insert({{"X-Repo-Commit", commit}, {"ETag", fmt::format("W/\"{}\"", git_hash(contents))}});
    return reply;
  }

  Files files = whole_model();
  std::string commit = std::string(40, 'a');
  Tamper tamper_with_hub;
  Tamper tamper_with_storage;

  MockServer storage{[this](const MockRequest& request) {
    MockReply reply = serve_range(request, files.at(request.target.substr(1)));
    if (tamper_with_storage) tamper_with_storage(request, reply);
    return reply;
  }};
  MockServer hub{[this](const MockRequest& request) {
    MockReply reply = answer_as_hub(request);
    if (tamper_with_hub) tamper_with_hub(request, reply);
    return reply;
  }};

  TempDir home;

 private:
  ScopedEnv home_{"HF_HOME", home.path().string()};
  ScopedEnv notes_{"TURNOUT_CACHE", (home / "turnout").string()};
  ScopedEnv endpoint_{"HF_ENDPOINT", hub.url() + "/"};
  ScopedEnv online_{"HF_HUB_OFFLINE", "0"};
  ScopedEnv old_token_{"HUGGING_FACE_HUB_TOKEN", std::nullopt};
  ScopedEnv send_token_{"HF_HUB_DISABLE_IMPLICIT_TOKEN", std::nullopt};
};

}  // namespace turnout::test
