#pragma once

#include <ggml.h>
#include <llama.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "inference/llama/gguf_file.h"
#include "turnout/activations.h"

namespace turnout::inference::llama {

// llama.cpp's evaluation callback: it hands a prompt the nodes of the graph that it wants. Outside decode()
// it leaves graphs alone.
class TapReader {
 public:
  // Consecutive tokens of a prompt, which llama.cpp runs as one graph.
  struct Pass {
    const GgufFile* file = nullptr;
    Prefill* prefill = nullptr;
    std::size_t first_token = 0;
    std::size_t tokens = 0;
    std::function<bool()>
        should_continue{};  // asked once the prefill is done; without it the graph is stopped
    bool in_place = true;   // false copies every tensor out, as those on a device must be
  };
  struct End {
    std::int32_t status = 0;  // of llama_decode()
    bool stopped = false;     // by the reader
  };

  // The context has this reader's callbacks. Throws what they could not.
  End decode(llama_context& context, const llama_batch& batch, Pass pass);

  // `self` is a TapReader.
  static bool on_node(ggml_tensor* node, bool ask, void* self) noexcept;
  static bool should_abort(void* self) noexcept;

 private:
  const Weight* weight_of(const ggml_tensor& node) const;
  int hidden_layer_of(const ggml_tensor& node) const;
  bool wants(const ggml_tensor& node) const;
  std::size_t wanted_rows() const;
  void read(const ggml_tensor& node);
  void read_projections(const ggml_tensor& node, const Weight& weight);
  std::span<const float> tap_of(const Weight& weight, const Projection& projection,
                                std::span<const float> products, std::span<const float> inputs);
  std::span<const float> rows_of(const ggml_tensor& tensor, std::size_t width,
                                 std::vector<float>& buffer) const;

  Pass pass_;
  bool stopped_ = false;
  bool has_read_input_ = false;
  std::exception_ptr failure_;
  std::vector<float> outputs_, inputs_, rows_, zeros_;
};

}  // namespace turnout::inference::llama
