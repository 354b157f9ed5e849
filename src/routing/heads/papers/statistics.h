// NormStat and VecStat: each route is the moments of its tokens at every projection, and a prompt goes to the
// route whose moments are nearest its own. They differ only in their taps and their distance.
#pragma once

#include <memory>
#include <string_view>

#include "routing/heads/fitter.h"

namespace turnout::routing {

// `kind` is "normstat", "vecstat-kl" or "vecstat-cos".
std::unique_ptr<Fitter> make_statistics_fitter(std::string_view kind, const FitContext& context);
std::shared_ptr<const Head> load_statistics(const SavedHead& saved);

}  // namespace turnout::routing
