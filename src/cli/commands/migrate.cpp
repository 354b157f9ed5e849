#include <cstdlib>

#include "cli/commands.h"
#include "cli/console.h"
#include "serving/store/migration.h"

namespace turnout::cli {
namespace {

constexpr const char* kMigrateExamples =
    R"(Stop the server first. The file is left as it was, and the database must have no store yet.

Examples:
  turnout migrate agents.turnout.sqlite postgresql://turnout@localhost/turnout
  TURNOUT_STORE=postgresql://turnout:PASSWORD@localhost/turnout turnout migrate agents.turnout.sqlite)";

struct MigrateCommand {
  std::string file;
  std::string url;
};

void declare_migrate(Flags& flags, MigrateCommand& command) {
  flags.required({"FILE", "", "The SQLite store, such as ROUTER.sqlite"}, command.file);
  flags.string({"URL", "", "The database, as postgresql://... (default: $TURNOUT_STORE)"}, command.url);
}

void run_migrate(const MigrateCommand& command, const Runtime& /*runtime*/) {
  const char* const variable = std::getenv("TURNOUT_STORE");
  const serving::Migrated copied = serving::migrate_store(
      command.file, command.url.empty() && variable != nullptr ? variable : command.url);
  write_output(fmt::format("copied    {} of {}, {} and {}\n", counted(copied.entries, "change"),
                           counted(copied.routers, "router"), counted(copied.decisions, "decision"),
                           counted(copied.pins, "pin")));
}

}  // namespace

Command migrate_command() {
  return make_command("migrate", "Copy a server's SQLite store into PostgreSQL", kMigrateExamples,
                      declare_migrate, run_migrate);
}

}  // namespace turnout::cli
