#include "serving/store/write_health.h"

#include <fmt/core.h>

namespace turnout::serving {

void WriteHealth::note_full(std::string_view why) {
  if (is_writable_.exchange(false) && log_)
    log_(fmt::format("routing goes on, but decisions are dropped and feedback is refused: {}", why));
}

void WriteHealth::note_room() {
  if (!is_writable_.exchange(true) && log_) log_("the store has room again");
}

}  // namespace turnout::serving
