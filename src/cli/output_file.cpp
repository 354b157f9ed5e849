#include "cli/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>

#include "base/fail.h"
#include "base/file.h"
#include "cli/mistakes_csv.h"
#include "data/importers/files.h"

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

bool has_contents(const fs::path& file) {
  std::error_code error;
  return fs::file_size(file, error) > 0 && !error;
}

bool has_near_its_start(const fs::path& file, std::string_view mark) {
  constexpr std::size_t kBytes = 4096;
  std::string start(kBytes, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), kBytes);
  return start.find(mark) != std::string::npos;
}

bool is_our_page(const fs::path& file) {
  return has_near_its_start(file, R"(content="default-src 'none'; style-src 'unsafe-inline'">)"
                                  "\n<style>");
}

}  // namespace

void check_output(std::string_view option, const std::string& output, std::span<const std::string> inputs) {
  if (output == "-") fail<UsageError>("{}: cannot be standard output; name a file", option);
  for (const std::string& input : inputs) {
    std::error_code either_is_missing;
    if (std::filesystem::equivalent(output, input == "-" ? "/dev/stdin" : input, either_is_missing)) {
      fail<UsageError>("{}: is both an input and the output; give {} another name", output, option);
    }
    if (is_inside(output, input) && (data::is_named_like_data(output) || holds_examples(output))) {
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
  const bool is_data =
      extension == fs::path(example).extension()
          ? data::is_named_like_data(output) && holds_examples(output) && !is_mistakes_csv(output)
          : data::is_named_like_data(output);
  if (is_data || extension == ".turnout") {
    fail<UsageError>("{}: '{}' is named like data or a router; give a name such as {}", option, output,
                     example);
  }
  if (has_contents(output) && !is_our_page(output) && !is_mistakes_csv(output)) {
    fail<UsageError>("{}: is not a report that turnout wrote; give {} another name, or remove it", output,
                     option);
  }
}

void check_router_output(const std::string& output, std::span<const std::string> inputs) {
  check_output("-o", output, inputs);
  if ((data::is_named_like_data(output) || fs::path(output).extension() == ".txt") && fs::exists(output))
    fail<UsageError>("{}: looks like data, which the router would replace; give -o another name", output);
  const bool is_router = fs::path(output).extension() == ".turnout" ||
                         has_near_its_start(output, R"("format":"turnout-router")");
  if (has_contents(output) && !is_router)
    fail<UsageError>("{}: is not a router; give -o another name, or remove it", output);
}

void check_is_new(const std::string& output) {
  if (has_contents(output)) fail<UsageError>("{}: exists; give another name, or add --overwrite", output);
}

InheritPrivacy::InheritPrivacy(std::span<const std::string> inputs) : previous_(umask(S_IRWXG | S_IRWXO)) {
  mode_t closed = previous_;
  const auto restrict_to = [&closed](const fs::path& input) {
    struct stat status{};
    if (stat(input.c_str(), &status) != 0 || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) return;
    if ((status.st_mode & S_IROTH) != 0) return;
    const bool is_for_our_group = (status.st_mode & S_IRGRP) != 0 && status.st_gid == getegid();
    closed |= is_for_our_group ? S_IRWXO : S_IRWXG | S_IRWXO;
  };
  for (const std::string& input : inputs) {
    restrict_to(input);
    std::error_code error;
    for (fs::recursive_directory_iterator entry(input, error), end; entry != end; entry.increment(error)) {
      if (data::is_named_like_data(entry->path()) || data::has_extension(entry->path(), {".log", ".txt"}))
        restrict_to(entry->path());
    }
  }
  umask(closed);
}

InheritPrivacy::~InheritPrivacy() {
  umask(previous_);
}

void replace_file(const std::filesystem::path& file, std::string_view contents) {
  AtomicFile output(file);
  output.write(contents);
  output.commit();
}

}  // namespace turnout::cli
