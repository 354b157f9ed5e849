// Takes the place of the commands that need the server, in a build without it.
#include "base/fail.h"
#include "cli/commands.h"

namespace turnout::cli {
namespace {

Command absent(const char* name, const char* arguments) {
  return {name, "Not in this build", "",
          [arguments](Flags& flags) {
            flags.add({arguments, "", ""}, Flags::Count::kList, [](const std::string& /*file*/) {});
          },
          [](const Runtime& /*runtime*/) {
            fail("this build has no server; run scripts/build, or give CMake -DTURNOUT_SERVER=ON");
          }};
}

}  // namespace

Command serve_command() {
  return absent("serve", "ROUTER");
}

Command screen_command() {
  return absent("screen", "ROUTER");
}

Command explain_command() {
  return absent("explain", "ROUTER");
}

Command migrate_command() {
  return absent("migrate", "FILE");
}

}  // namespace turnout::cli
