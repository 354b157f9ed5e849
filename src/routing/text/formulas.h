#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace turnout::routing {

// Router files record this, since another rule would change their decisions.
inline constexpr int kFormulasVersion = 1;

// The text with a plain number in place of each TeX formula or figure. Nothing if it has none.
std::optional<std::string> without_formulas(std::string_view text);

}  // namespace turnout::routing
