#include "inference/llama/quiet_log.h"

#include <llama.h>

#include <mutex>
#include <utility>

#include "base/utf8.h"

namespace turnout::inference::llama {
namespace {

struct Logger {
  ggml_log_callback write = nullptr;
  void* data = nullptr;
};

thread_local std::string* error_of_thread = nullptr;

void filter(ggml_log_level level, const char* text, void* data) {
  const auto& former = *static_cast<const Logger*>(data);
  if (error_of_thread == nullptr) {
    if (former.write != nullptr) former.write(level, text, former.data);
  } else if (level == GGML_LOG_LEVEL_ERROR && error_of_thread->empty()) {
    *error_of_thread = text;
  }
}

}  // namespace

QuietLog::QuietLog() : outer_(std::exchange(error_of_thread, &first_error_)) {
  static Logger former;
  static std::once_flag once;
  std::call_once(once, [] {
    llama_log_get(&former.write, &former.data);
    llama_log_set(filter, &former);
  });
}

QuietLog::~QuietLog() {
  error_of_thread = outer_;
}

std::string QuietLog::error() const {
  constexpr std::size_t kShownBytes = 200;
  return first_error_.empty() ? "it gave no reason"
                              : excerpt(first_error_.substr(0, first_error_.find('\n')), kShownBytes);
}

}  // namespace turnout::inference::llama
