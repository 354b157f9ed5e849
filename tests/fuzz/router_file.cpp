// A router file. Its checksum is made right, or nothing behind that check would be reached.
#include "base/safetensors.h"
#include "fuzz.h"
#include "turnout/learning.h"

namespace turnout::fuzz {

void try_input(std::string_view input) {
  succeeds([&] {
    const std::filesystem::path path = write_scratch("router", input);
    Safetensors file = read_safetensors(path, Access::kCopy);
    file.metadata["checksum"] = content_checksum(file);
    write_safetensors(path, file);
    // The file must not choose a model to download, or an address to call.
    const Router router = Router::load(path, {fixture("models/mpnet")}, {.threads = 1});
    if (router.info().method == kLlmMethod) return;
    to_json(router.route("b c d, and 1 2 3", {.explain = true, .multi = true}));
    succeeds([&] { export_dataset(router); });
    learn(router, {{{"1 2 3", "new"}}, {}, {router.info().routes[0]}}).route("1 2 3", {.explain = true});
  });
}

}  // namespace turnout::fuzz
