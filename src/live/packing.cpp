#include "live/packing.h"

#include <fstream>
#include <iomanip>
#include <sstream>

#include "base/fail.h"
#include "base/file.h"
#include "router/router_file.h"
#include "router/state.h"
#include "store/scratch_folder.h"

namespace turnout::live {

std::string pack_router(const Router& router) try {
  const ScratchFolder folder;
  // Where the operator's file needs no model, neither does this one.
  router.save(folder / "router", {.bundle = router.info().bundled});
  return read_file(folder / "router");
} catch (const Error& error) {
  throw StoreError(error.what());
}

Router unpack_router(const std::string& bytes, const std::string& name, const Unpacking& how) {
  const ScratchFolder folder;
  const std::string path = folder / "router";
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush))
    fail<StoreError>("{}: cannot be written; make room in TMPDIR", path);
  try {
    return Router::State::to_router(*read_router_file(path, how.options, how.runtime, {&how.peer, 1}));
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.starts_with(path)) fail("{}{}", name, message.substr(path.size()));
    fail("{}: {}", name, message);
  }
}

// The note has a line for each remark, so that whoever loads the fit need not teach what it covers.
StoredRouter pack_fit(const std::string& fingerprint, const Taught& fit) {
  std::ostringstream note;
  for (const auto& [place, remark] : fit.remarks)
    note << place << ' ' << remark.is_set_aside << ' ' << std::quoted(remark.reason) << '\n';
  return {fingerprint, note.str(), pack_router(fit.router)};
}

Taught unpack_fit(const StoredRouter& fit, const Unpacking& how) {
  Taught taught{unpack_router(fit.bytes, "the store's refit", how)};
  std::istringstream note(fit.note);
  std::size_t place = 0;
  for (Remark remark{}; note >> place >> remark.is_set_aside >> std::quoted(remark.reason);)
    taught.remarks[place] = remark;
  return taught;
}

}  // namespace turnout::live
