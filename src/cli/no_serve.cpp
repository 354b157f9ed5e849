// Takes the place of serve.cpp in a build without the server.
#include "base/fail.h"
#include "cli/commands.h"

namespace turnout::cli {

Command serve_command() {
  return {"serve", "Not in this build", "",
          [](Flags& flags) {
            flags.add({"ROUTER", "", ""}, Flags::Count::kList, [](const std::string& /*file*/) {});
          },
          [](const Runtime& /*runtime*/) {
            fail("this build has no server; build it with -DTURNOUT_SERVER=ON");
          }};
}

}  // namespace turnout::cli
