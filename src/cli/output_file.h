#pragma once

#include <sys/types.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace turnout::cli {

// Throws, before any long work, if the file that `option` names cannot be written, is one of the inputs
// under any name, or would be read with an input folder.
void check_output(std::string_view option, const std::string& output, std::span<const std::string> inputs);

// The same for a table or a page, which must also not be named like data or a router: in
// `--report a.jsonl b.jsonl` its name was forgotten. It replaces only an earlier one. `example` is a good
// name.
void check_report(std::string_view option, const std::string& output, std::span<const std::string> inputs,
                  std::string_view example);

// The same for the router that -o names, which replaces only a router.
void check_router_output(const std::string& output, std::span<const std::string> inputs);

// Throws unless the file is missing or empty. It is for data, which the user may have edited since.
void check_is_new(const std::string& output);

// While it lasts, a new file is closed to the group and to others if one of the inputs is, since it may
// quote them. It sets the process's umask, so it is for the moment of writing, when no model is being cached.
class InheritPrivacy {
 public:
  explicit InheritPrivacy(std::span<const std::string> inputs);
  ~InheritPrivacy();
  InheritPrivacy(const InheritPrivacy&) = delete;
  InheritPrivacy& operator=(const InheritPrivacy&) = delete;

 private:
  mode_t previous_;
};

// Replaces it atomically, so that a failure leaves the old contents.
void replace_file(const std::filesystem::path& file, std::string_view contents);

}  // namespace turnout::cli
