#include "data/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/lazy_library.h"
#include "base/utf8.h"
#include "data/read_limits.h"

namespace turnout::data {
namespace {

struct Libzip {
  LazyLibrary library{"libzip", TURNOUT_LIBZIP_ABI, TURNOUT_LIBRARY_FOLDER, "reading xlsx files"};
  decltype(&zip_source_buffer_create) new_source = TURNOUT_FIND(library, zip_source_buffer_create);
  decltype(&zip_source_free) free_source = TURNOUT_FIND(library, zip_source_free);
  decltype(&zip_open_from_source) open = TURNOUT_FIND(library, zip_open_from_source);
  decltype(&zip_discard) discard = TURNOUT_FIND(library, zip_discard);
  decltype(&zip_stat) stat = TURNOUT_FIND(library, zip_stat);
  decltype(&zip_fopen_index) open_member = TURNOUT_FIND(library, zip_fopen_index);
  decltype(&zip_fread) read_member = TURNOUT_FIND(library, zip_fread);
  decltype(&zip_fclose) close_member = TURNOUT_FIND(library, zip_fclose);
};

const Libzip& libzip() {
  static const Libzip functions;
  return functions;
}

}  // namespace

ZipArchive::ZipArchive(std::string_view bytes, std::string name)
    : name_(std::move(name)),
      allowance_(std::min(kMaxFileBytes, kMaxZipRatio * bytes.size())),
      archive_(nullptr, libzip().discard) {
  zip_source_t* source = libzip().new_source(bytes.data(), bytes.size(), 0, nullptr);
  if (source != nullptr) archive_.reset(libzip().open(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  libzip().free_source(source);
  fail("{}: is a damaged or incomplete zip archive; save it again", name_);
}

std::optional<std::string> ZipArchive::read(const std::string& member) {
  zip_stat_t status{};
  if (libzip().stat(archive_.get(), member.c_str(), ZIP_FL_NOCASE, &status) != 0) return std::nullopt;
  if (status.size > allowance_)
    fail("{}: unpacks to over {} MB or {} times its size, the limit; save the sheet as CSV", name_,
         kMaxFileBytes >> 20, kMaxZipRatio);
  allowance_ -= status.size;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      libzip().open_member(archive_.get(), status.index, 0), libzip().close_member);
  std::string contents(status.size, '\0');
  // Reading on to the end has the checksum tested, and shows a size that was understated.
  char beyond = 0;
  if (!file || libzip().read_member(file.get(), contents.data(), contents.size()) != std::ssize(contents) ||
      libzip().read_member(file.get(), &beyond, 1) != 0)
    fail("{}: its part '{}' is damaged or encrypted; save it again", name_, excerpt(member));
  return contents;
}

}  // namespace turnout::data
