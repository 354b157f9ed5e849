// A model's folder, with the input as its config if it starts like JSON, and otherwise as its weights.
#include "base/file.h"
#include "fuzz.h"
#include "turnout/embedder.h"

namespace turnout::fuzz {

void try_input(std::string_view input) {
  static const std::string tokenizer = read_file(fixture("models/mpnet/tokenizer.json"));
  static const std::string config = read_file(fixture("models/mpnet/config.json"));
  static const std::string weights = read_file(fixture("models/mpnet/model.safetensors"));
  const bool is_config = input.starts_with('{');
  write_scratch("model/tokenizer.json", tokenizer);
  write_scratch("model/config.json", is_config ? input : config);
  const std::filesystem::path file = write_scratch("model/model.safetensors", is_config ? weights : input);
  succeeds([&] {
    const std::vector<std::string> texts{"b c d 1 2"};
    Embedder({.model = file.parent_path()}, {.threads = 1}).embed(texts);
  });
}

}  // namespace turnout::fuzz
