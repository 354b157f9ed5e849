#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "base/huge_pages.h"
#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/progress_display.h"
#include "turnout/error.h"

namespace turnout::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// A database's URL that is given in the wrong place is quoted as any other word would be, password and all.
std::string without_database_urls(std::string message, const std::vector<std::string>& arguments) {
  for (const std::string_view argument : arguments) {
    const std::size_t scheme = argument.find("://");
    if (!argument.starts_with("postgres") || scheme == std::string_view::npos) continue;
    const std::string_view secret = argument.substr(scheme + 3);
    const std::size_t at = secret.empty() ? std::string::npos : message.find(argument.substr(0, scheme + 6));
    if (at == std::string::npos) continue;
    const std::string_view rest = std::string_view(message).substr(at + scheme + 3);
    message.replace(at + scheme + 3, std::ranges::mismatch(secret, rest).in1 - secret.begin(), "...");
  }
  return message;
}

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
    write_message(without_database_urls(error.what(), {argv + 1, argv + argc}));
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    std::fputs("turnout: out of memory; allow it more, or use less data, a smaller model or fewer layers\n",
               stderr);
  } catch (const std::exception& error) {
    write_message(without_database_urls(error.what(), {argv + 1, argv + argc}));
  }
  return kFailed;
}
