#include "data/syntax/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/syntax/limits.h"

namespace turnout::data {

ZipArchive::ZipArchive(std::string_view bytes, std::string name)
    : name_(std::move(name)),
      bytes_left_(std::min(kMaxFileBytes, kMaxZipRatio * bytes.size())),
      archive_(nullptr, zip_discard) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  fail("{}: is a damaged or incomplete zip archive; save it again", name_);
}

std::optional<std::string> ZipArchive::read(const std::string& member) {
  zip_stat_t status{};
  if (zip_stat(archive_.get(), member.c_str(), ZIP_FL_NOCASE, &status) != 0) return std::nullopt;
  if (status.size > bytes_left_)
    fail("{}: unpacks to over {} MB or {} times its size, the limit; save the sheet as CSV", name_,
         kMaxFileBytes >> 20, kMaxZipRatio);
  bytes_left_ -= status.size;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive_.get(), status.index, 0), zip_fclose);
  std::string contents(status.size, '\0');
  // Reading on to the end has the checksum tested, and shows a size that was understated.
  char beyond = 0;
  if (!file || zip_fread(file.get(), contents.data(), contents.size()) != std::ssize(contents) ||
      zip_fread(file.get(), &beyond, 1) != 0)
    fail("{}: its part '{}' is damaged or encrypted; save it again", name_, excerpt(member));
  return contents;
}

}  // namespace turnout::data
