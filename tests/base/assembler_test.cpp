#include "base/safetensors.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

std::string bytes_of(const Safetensors& contents) {
  const SafetensorsLayout layout(contents);
  std::string bytes;
  for (const std::string_view piece : layout.pieces) bytes += piece;
  return bytes;
}

Safetensors assembled(std::string_view bytes, std::size_t step, const TensorMap& known = {}) {
  SafetensorsAssembler assembler(std::nullopt, known);
  for (std::size_t at = 0; at < bytes.size(); at += step) assembler.add(bytes.substr(at, step));
  return std::move(assembler).finish();
}

Safetensors sample() {
  return {{{"key", "value"}},
          {{"same", Tensor::of_text("the very same")},
           {"empty", Tensor::of_text("")},
           {"other", Tensor::of_text("starts alike")},
           {"wide", Tensor::of<float>({1, 2}, {2})}}};
}

TEST(SafetensorsAssembler, SharesWhatItKnowsHoweverTheBytesArrive) {
  const std::string bytes = bytes_of(sample());
  const TensorMap known{{"same", Tensor::of_text("the very same")},
                        {"other", Tensor::of_text("starts apart")}};
  for (const std::size_t step : {1, 7, 1000}) {
    const Safetensors read = assembled(bytes, step, known);
    EXPECT_EQ(bytes_of(read), bytes);
    EXPECT_EQ(read.tensors.at("same").owner, known.at("same").owner);
  }
}

TEST(SafetensorsAssembler, RefusesAnyOtherLength) {
  const std::string bytes = bytes_of(sample());
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(assembled(bytes.substr(0, size), 5), DamagedFile) << size;
  EXPECT_THROW(assembled(bytes + "x", 5), DamagedFile);
}

}  // namespace
}  // namespace turnout::inline base
