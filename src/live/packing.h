// Routers as the bytes that a shared store keeps. They pass through a file under TMPDIR.
#pragma once

#include "live/lessons.h"
#include "store/shared_store.h"

namespace turnout::live {

struct Unpacking {
  const LoadOptions& options;
  const Runtime& runtime;
  const Router& peer;  // whose model is shared, if it can be
};

std::string pack_router(const Router& router);
// Errors call the bytes by that name.
Router unpack_router(const std::string& bytes, const std::string& name, const Unpacking& how);

StoredRouter pack_fit(const std::string& fingerprint, const Taught& fit);
Taught unpack_fit(const StoredRouter& fit, const Unpacking& how);

}  // namespace turnout::live
