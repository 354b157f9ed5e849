#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "base/huge_pages.h"
#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/progress_display.h"
#include "turnout/error.h"

namespace turnout::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

void run_command_line(const CommandLine& line) {
  ProgressDisplay display = ProgressDisplay::on_stderr();
  Runtime runtime{.threads = line.threads};
  if (!line.quiet) runtime.progress = [&](const Progress& progress) { display.update(progress); };
  line.run(runtime);
}

}  // namespace

}  // namespace turnout::cli

int main(int argc, char** argv) {
  using namespace turnout::cli;
  // Past a limit on file size, a write then fails and is cleaned up after.
  std::signal(SIGXFSZ, SIG_IGN);
  turnout::start_heap_in_huge_pages();
  try {
    run_command_line(parse_command_line({argv + 1, argv + argc}));
    return 0;
  } catch (const turnout::UsageError& error) {
    write_message(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    std::fputs("turnout: out of memory; allow it more, or use less data, a smaller model or fewer layers\n",
               stderr);
  } catch (const std::exception& error) {
    write_message(error.what());
  }
  return kFailed;
}
