#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::inline base {

using Shape = std::vector<std::size_t>;

// The safetensors name of an element type.
template <typename T>
inline constexpr std::string_view kDtypeOf{};
template <>
inline constexpr std::string_view kDtypeOf<float> = "F32";
template <>
inline constexpr std::string_view kDtypeOf<double> = "F64";
template <>
inline constexpr std::string_view kDtypeOf<std::uint8_t> = "U8";
template <>
inline constexpr std::string_view kDtypeOf<std::int8_t> = "I8";
template <>
inline constexpr std::string_view kDtypeOf<std::int32_t> = "I32";
template <>
inline constexpr std::string_view kDtypeOf<std::int64_t> = "I64";

// An immutable row-major array. Copies share the bytes, which need not be aligned.
struct Tensor {
  std::string dtype;
  Shape shape;
  std::string_view bytes;
  std::shared_ptr<const void> owner;  // keeps `bytes` alive

  template <typename T>
  static Tensor of(std::vector<T> values, Shape shape) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    const std::string_view bytes(reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(T));
    return {std::string(kDtypeOf<T>), std::move(shape), bytes, std::move(owner)};
  }
  static Tensor of_text(std::string_view text);

  std::size_t elements() const;
  bool is_float() const;  // F32, F16 or BF16

  // Converts out.size() elements of a float tensor, starting at element `first`.
  void read_floats(std::size_t first, std::span<float> out) const;
  std::vector<float> floats() const;
};

using TensorMap = std::map<std::string, Tensor, std::less<>>;

// Throw an Error, without a file name, if the tensor is missing or is not as asked.
const Tensor& tensor_named(const TensorMap& tensors, std::string_view name);
const Tensor& tensor_named(const TensorMap& tensors, std::string_view name, std::string_view dtype,
                           const Shape& shape);

template <typename T>
std::vector<T> copy_tensor(const TensorMap& tensors, std::string_view name, const Shape& shape) {
  const Tensor& tensor = tensor_named(tensors, name, kDtypeOf<T>, shape);
  std::vector<T> values(tensor.elements());
  if (!values.empty()) tensor.bytes.copy(reinterpret_cast<char*>(values.data()), tensor.bytes.size());
  return values;
}

// Moves tensors into and out of a name space such as "stage.0.".
void add_with_prefix(TensorMap& into, std::string_view prefix, const TensorMap& tensors);
TensorMap under_prefix(const TensorMap& tensors, std::string_view prefix);

// "[384, 1536]"
std::string to_string(const Shape& shape);

}  // namespace turnout::inline base
