#include "store/scratch_folder.h"

#include <cstdlib>

#include "base/fail.h"
#include "base/file.h"
#include "base/utf8.h"
#include "store/store.h"

namespace turnout {

ScratchFolder::ScratchFolder() {
  const char* const chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string name = parent + "/turnout-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail<StoreError>("{}: cannot make a folder there ({}); name one that can be written as TMPDIR",
                     printable(parent), system_error_text());
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace turnout
