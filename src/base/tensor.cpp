#include "base/tensor.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::inline base {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are read in place");

std::uint32_t half_at(std::string_view bytes, std::size_t index) {
  std::uint16_t half = 0;
  std::memcpy(&half, bytes.data() + index * sizeof half, sizeof half);
  return half;
}

float from_f16(std::uint32_t half) {
  const std::uint32_t sign = (half & 0x8000) << 16;
  const std::uint32_t shifted = (half & 0x7FFF) << 13;
  if ((half & 0x7C00) == 0x7C00) return std::bit_cast<float>(sign | 0x7F800000 | shifted);
  // Multiplying moves the exponent's bias from 15 to 127, and normalises subnormals.
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F));
}

}  // namespace

Tensor Tensor::of_text(std::string_view text) {
  return of(std::vector<std::uint8_t>(text.begin(), text.end()), {text.size()});
}

std::size_t Tensor::elements() const {
  std::size_t count = 1;
  for (const std::size_t extent : shape) count *= extent;
  return count;
}

bool Tensor::is_float() const {
  return dtype == "F32" || dtype == "F16" || dtype == "BF16";
}

void Tensor::read_floats(std::size_t first, std::span<float> out) const {
  if (!is_float() || first > elements() || out.size() > elements() - first) {
    fail("cannot read {} floats at {} of a {} tensor of shape {}", out.size(), first, dtype,
         to_string(shape));
  }
  if (out.empty()) return;
  if (dtype == "F32") {
    std::memcpy(out.data(), bytes.data() + first * sizeof(float), out.size_bytes());
  } else if (dtype == "BF16") {
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = std::bit_cast<float>(half_at(bytes, first + i) << 16);
  } else {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = from_f16(half_at(bytes, first + i));
  }
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values(elements());
  read_floats(0, values);
  return values;
}

const Tensor& tensor_named(const TensorMap& tensors, std::string_view name) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail("the tensor '{}' is missing", name);
  return found->second;
}

const Tensor& tensor_named(const TensorMap& tensors, std::string_view name, std::string_view dtype,
                           const Shape& shape) {
  const Tensor& tensor = tensor_named(tensors, name);
  if (tensor.dtype != dtype || tensor.shape != shape) {
    fail("the tensor '{}' is {} {}, not {} {}", name, excerpt(tensor.dtype), to_string(tensor.shape), dtype,
         to_string(shape));
  }
  return tensor;
}

void add_with_prefix(TensorMap& into, std::string_view prefix, const TensorMap& tensors) {
  for (const auto& [name, tensor] : tensors) into[std::string(prefix) + name] = tensor;
}

TensorMap under_prefix(const TensorMap& tensors, std::string_view prefix) {
  TensorMap found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace turnout::inline base
