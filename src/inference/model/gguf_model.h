#pragma once

#include <string_view>

#include "inference/model/model.h"

namespace turnout::inference {

bool is_gguf_name(std::string_view name);

// On llama.cpp. Without that component it fails, and says how to get it.
Model open_gguf(std::string_view path, int threads);

}  // namespace turnout::inference
