#include "cli/output_file.h"

#include <system_error>

#include "base/fail.h"
#include "base/file.h"

namespace turnout::cli {

void check_output(std::string_view option, const std::string& output, std::span<const std::string> inputs) {
  if (output == "-") fail<UsageError>("{}: cannot be standard output; name a file", option);
  for (const std::string& input : inputs) {
    std::error_code either_is_missing;
    if (std::filesystem::equivalent(output, input == "-" ? "/dev/stdin" : input, either_is_missing)) {
      fail<UsageError>("{}: is both an input and the output; give {} another name", output, option);
    }
  }
  const AtomicFile never_committed(output);
}

void check_report(std::string_view option, const std::string& output, std::span<const std::string> inputs,
                  std::string_view example) {
  check_output(option, output, inputs);
  const std::filesystem::path extension = std::filesystem::path(output).extension();
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json" || extension == ".turnout") {
    fail<UsageError>("{}: '{}' is named like data or a router; give a name such as {}", option, output,
                     example);
  }
}

void check_router_output(const std::string& output, std::span<const std::string> inputs) {
  check_output("-o", output, inputs);
  const std::filesystem::path extension = std::filesystem::path(output).extension();
  if ((extension == ".jsonl" || extension == ".json" || extension == ".csv") &&
      std::filesystem::exists(output))
    fail<UsageError>("{}: looks like data, which the router would replace; give -o another name", output);
}

void replace_file(const std::filesystem::path& file, std::string_view contents) {
  AtomicFile output(file);
  output.write(contents);
  output.commit();
}

}  // namespace turnout::cli
