// Asks a person at a terminal for labels, a key a request.
#pragma once

#include <functional>
#include <span>

#include "turnout/labelling.h"

namespace turnout::cli {

// Whether both standard input and standard output are a terminal.
bool is_at_terminal();

// Goes through the requests that have no label, until they end or the person stops. It calls `save` after
// each change.
void ask_for_labels(const Router& router, std::span<RequestToLabel> requests,
                    const std::function<void()>& save);

}  // namespace turnout::cli
