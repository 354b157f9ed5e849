#pragma once

#include <string>
#include <string_view>

#include "base/file.h"
#include "base/json.h"
#include "inference/tokenizer/tokenizer.h"
#include "support/support.h"

namespace turnout::test {

inline std::string read_tokenizer_fixture(const std::string& name) {
  return read_file(fixture("tokenizers/" + name));
}

// The file of "word_piece", "bpe" or "unigram", changed by a JSON merge patch.
inline Json patched(const std::string& base, std::string_view patch = "{}") {
  Json file = Json::parse(read_tokenizer_fixture(base + ".json"));
  file.merge_patch(Json::parse(patch));
  return file;
}

inline inference::Tokenizer load(const Json& file) {
  return {file.dump(), "tiny.json"};
}

}  // namespace turnout::test
