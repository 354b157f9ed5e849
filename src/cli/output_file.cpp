#include "cli/output_file.h"

#include <algorithm>
#include <system_error>

#include "base/fail.h"
#include "base/file.h"
#include "cli/mistakes_csv.h"
#include "examples/formats.h"

namespace turnout::cli {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) return false;
  const fs::path outer = fs::canonical(folder, error);
  const fs::path inner = fs::weakly_canonical(fs::absolute(file), error);
  return !error && std::ranges::mismatch(outer, inner).in1 == outer.end();
}

bool holds_examples(const fs::path& file) {
  try {
    return fs::is_regular_file(file) && !read_dataset({file}).examples.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void check_output(std::string_view option, const std::string& output, std::span<const std::string> inputs) {
  if (output == "-") fail<UsageError>("{}: cannot be standard output; name a file", option);
  for (const std::string& input : inputs) {
    std::error_code either_is_missing;
    if (std::filesystem::equivalent(output, input == "-" ? "/dev/stdin" : input, either_is_missing)) {
      fail<UsageError>("{}: is both an input and the output; give {} another name", output, option);
    }
    if (is_inside(output, input) && (is_named_like_data(output) || holds_examples(output))) {
      fail<UsageError>("{}: is in the input folder {}, and would be read as data; give {} another place",
                       output, input, option);
    }
  }
  const AtomicFile never_committed(output);
}

void check_report(std::string_view option, const std::string& output, std::span<const std::string> inputs,
                  std::string_view example) {
  check_output(option, output, inputs);
  const fs::path extension = fs::path(output).extension();
  const bool is_data = extension == fs::path(example).extension()
                           ? is_named_like_data(output) && holds_examples(output) && !is_mistakes_csv(output)
                           : is_named_like_data(output);
  if (is_data || extension == ".turnout") {
    fail<UsageError>("{}: '{}' is named like data or a router; give a name such as {}", option, output,
                     example);
  }
}

void check_router_output(const std::string& output, std::span<const std::string> inputs) {
  check_output("-o", output, inputs);
  if ((is_named_like_data(output) || fs::path(output).extension() == ".txt") && fs::exists(output))
    fail<UsageError>("{}: looks like data, which the router would replace; give -o another name", output);
}

void replace_file(const std::filesystem::path& file, std::string_view contents) {
  AtomicFile output(file);
  output.write(contents);
  output.commit();
}

}  // namespace turnout::cli
