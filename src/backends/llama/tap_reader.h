#pragma once

#include <ggml.h>

#include <exception>
#include <span>
#include <vector>

#include "backends/llama/gguf_file.h"
#include "turnout/activations.h"

namespace turnout::llama {

// llama.cpp's evaluation callback: it hands a prompt the nodes of the graph that it wants, and then stops
// the graph. Its arguments outlive it.
class TapReader {
 public:
  explicit TapReader(GgufFile& file) : file_(file) {}

  void start(Prefill& prefill);
  // Throws what the callback could not.
  void finish();

  // `self` is a TapReader.
  static bool on_node(ggml_tensor* node, bool ask, void* self) noexcept;
  static bool should_abort(void* self) noexcept;

 private:
  bool is_over() const { return prefill_ == nullptr || failure_ || prefill_->done(); }
  Weight* weight_of(const ggml_tensor& node) const;
  int hidden_layer_of(const ggml_tensor& node) const;
  bool wants(const ggml_tensor& node) const;
  void read(const ggml_tensor& node);
  void read_projections(const ggml_tensor& node, Weight& weight);
  void copy_rows(const ggml_tensor& tensor, std::size_t width, std::vector<float>& out) const;

  GgufFile& file_;
  Prefill* prefill_ = nullptr;
  std::exception_ptr failure_;
  std::vector<float> outputs_, inputs_, rows_;
};

}  // namespace turnout::llama
