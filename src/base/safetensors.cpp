#include "base/safetensors.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/fail.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/huge_pages.h"
#include "base/json.h"
#include "base/mapped_file.h"
#include "base/resource_limits.h"
#include "base/thread_pool.h"
#include "base/utf8.h"

namespace turnout::inline base {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::size_t kMaxHeaderBytes = 100'000'000;  // the reference reader's limit
constexpr std::size_t kDataAlignment = 64;
constexpr std::uint64_t kUnknownSize = UINT64_MAX;
constexpr const char* kMetadataKey = "__metadata__";

std::optional<std::size_t> element_bytes(std::string_view dtype) {
  if (dtype == "F64" || dtype == "I64" || dtype == "U64") return 8;
  if (dtype == "F32" || dtype == "I32" || dtype == "U32") return 4;
  if (dtype == "F16" || dtype == "BF16" || dtype == "I16" || dtype == "U16") return 2;
  if (dtype == "U8" || dtype == "I8" || dtype == "BOOL") return 1;
  return std::nullopt;
}

Shape sizes_of(const Json& list) {
  if (!list.is_array()) fail("{} is not a list of sizes", excerpt(dump_json(list)));
  Shape sizes;
  for (const Json& size : list) {
    if (!size.is_number_unsigned()) fail("{} is not a size", excerpt(dump_json(size)));
    sizes.push_back(size.get<std::size_t>());
  }
  return sizes;
}

// A tensor of a type that we do not know is kept unchecked: nothing can read its elements.
bool fills_its_bytes(const TensorPlace& tensor) {
  const auto width = element_bytes(tensor.dtype);
  if (!width) return true;
  std::size_t bytes = *width;
  for (const std::size_t extent : tensor.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) return false;
  }
  return bytes == tensor.end - tensor.begin;
}

struct Header {
  decltype(Safetensors::metadata) metadata;
  std::vector<TensorPlace> places;
  std::uint64_t end = 0;
};

Header parse_header(std::string_view start, std::uint64_t file_bytes) try {
  const std::uint64_t data_begin = safetensors_header_end(start, file_bytes);
  const Json json =
      parse_json(start.substr(kLengthBytes, data_begin - kLengthBytes), "its header is damaged");

  Header header;
  std::uint64_t data_end = data_begin;
  for (const auto& [name, entry] : json.items()) {
    if (name == kMetadataKey) {
      for (const auto& [key, value] : entry.items()) header.metadata[key] = value.get<std::string>();
      continue;
    }
    const Shape offsets = sizes_of(entry.at("data_offsets"));
    if (offsets.size() != 2 || offsets[0] > offsets[1])
      fail("the tensor '{}' has bad offsets", excerpt(name));
    if (offsets[1] > file_bytes - data_begin) fail("it is cut off after {} bytes", file_bytes);
    TensorPlace place{name, entry.at("dtype").get<std::string>(), sizes_of(entry.at("shape")),
                      data_begin + offsets[0], data_begin + offsets[1]};
    if (!fills_its_bytes(place)) fail("the size of the tensor '{}' does not match its shape", excerpt(name));
    data_end = std::max(data_end, place.end);
    header.places.push_back(std::move(place));
  }
  if (file_bytes != kUnknownSize && data_end != file_bytes)
    fail("it has {} stray bytes at its end", file_bytes - data_end);
  header.end = data_end;
  return header;
} catch (const Error& error) {
  throw DamagedFile(error.what());
} catch (const Json::exception& error) {
  fail<DamagedFile>("its header is damaged: {}", describe(error));
}

// `file` holds all the bytes of the file, and `start` those to the end of its header, safe to read.
Safetensors contents_of(const Tensor& file, std::string_view start) {
  Header header = parse_header(start, file.bytes.size());
  Safetensors contents{std::move(header.metadata), {}};
  for (TensorPlace& place : header.places) {
    contents.tensors[place.name] = {std::move(place.dtype), std::move(place.shape),
                                    file.bytes.substr(place.begin, place.end - place.begin), file.owner};
  }
  return contents;
}

Tensor copy_of_file(const std::filesystem::path& path, int threads) {
  constexpr std::size_t kPartBytes = std::size_t{4} << 20;  // whole huge pages
  constexpr int kMaxThreads = 4;                            // more would only wait for memory
  const RegularFile file = open_regular_file(path);
  const std::size_t size = file.status.st_size;
  const std::shared_ptr<char> memory = allocate_pages(size);
  ThreadPool pool(size < 2 * kPartBytes ? 1 : std::min(threads == 0 ? usable_cpus() : threads, kMaxThreads));
  pool.for_ranges(size, kPartBytes, [&](std::size_t begin, std::size_t end) {
    read_at(file, path, begin, {memory.get() + begin, end - begin});
  });
  return {"U8", {size}, {memory.get(), size}, memory};
}

}  // namespace

std::uint64_t safetensors_header_end(std::string_view start, std::uint64_t file_bytes) {
  if (start.size() < kSafetensorsStartBytes)
    fail<DamagedFile>("it is {}", start.empty() ? "empty" : "too short to be in the safetensors format");
  std::uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, start.data(), kLengthBytes);
  if (header_bytes > kMaxHeaderBytes || start[kLengthBytes] != '{')
    fail<DamagedFile>("it is not in the safetensors format");
  if (header_bytes > file_bytes - kLengthBytes) fail<DamagedFile>("it is cut off inside its header");
  return kLengthBytes + header_bytes;
}

std::vector<TensorPlace> tensor_places(std::string_view start, std::uint64_t file_bytes) {
  return parse_header(start, file_bytes).places;
}

Safetensors read_safetensors(const std::filesystem::path& path, Access access, int threads) try {
  if (access == Access::kCopy) {
    const Tensor copy = copy_of_file(path, threads);
    return contents_of(copy, copy.bytes);
  }
  const auto file = std::make_shared<const MappedFile>(path, MappedFile::Keep::kOnRequest);
  const std::uint64_t header_end =
      safetensors_header_end(file->read(0, kSafetensorsStartBytes).bytes, file->bytes().size());
  return contents_of({"U8", {file->bytes().size()}, file->bytes(), file}, file->read(0, header_end).bytes);
} catch (const DamagedFile& error) {
  fail<DamagedFile>("{}: {}", path.string(), error.what());
}

SafetensorsAssembler::SafetensorsAssembler(std::optional<std::uint64_t> file_bytes, TensorMap known)
    : file_bytes_(file_bytes), known_(std::move(known)) {}

void SafetensorsAssembler::add(std::string_view bytes) {
  if (position_ > 0) return fill(bytes);
  start_ += bytes;
  if (start_.size() < kSafetensorsStartBytes) return;
  const std::uint64_t header_end = safetensors_header_end(start_, file_bytes_.value_or(kUnknownSize));
  if (start_.size() < header_end) return;
  read_header();
  position_ = header_end;
  fill(std::exchange(start_, {}).substr(header_end));
}

void SafetensorsAssembler::read_header() {
  Header header = parse_header(start_, file_bytes_.value_or(kUnknownSize));
  file_bytes_ = header.end;
  contents_.metadata = std::move(header.metadata);
  std::uint64_t room = header.end;
  for (TensorPlace& place : header.places) {
    const std::uint64_t size = place.end - place.begin;
    if (size > room) fail<DamagedFile>("its tensors overlap");
    room -= size;
    const auto known = known_.find(place.name);
    const bool may_be_same = known != known_.end() && known->second.bytes.size() == size;
    parts_.push_back({std::move(place), may_be_same ? &known->second : nullptr});
  }
}

void SafetensorsAssembler::fill(std::string_view bytes) {
  for (Part& part : parts_) {
    const std::uint64_t begin = std::max(part.place.begin, position_);
    const std::uint64_t end = std::min<std::uint64_t>(part.place.end, position_ + bytes.size());
    if (begin >= end) continue;
    const std::string_view piece = bytes.substr(begin - position_, end - begin);
    const std::size_t offset = begin - part.place.begin;
    if (part.same != nullptr && part.same->bytes.substr(offset, piece.size()) == piece) continue;
    if (!part.copy) part.copy = allocate_pages(part.place.end - part.place.begin);
    if (part.same != nullptr) std::exchange(part.same, nullptr)->bytes.copy(part.copy.get(), offset);
    piece.copy(part.copy.get() + offset, piece.size());
  }
  position_ += bytes.size();
}

Safetensors SafetensorsAssembler::finish() && {
  if (position_ == 0) {
    safetensors_header_end(start_, start_.size());
    fail<DamagedFile>("it is cut off inside its header");
  }
  if (position_ < *file_bytes_) fail<DamagedFile>("it is cut off after {} bytes", position_);
  if (position_ > *file_bytes_)
    fail<DamagedFile>("it has {} stray bytes at its end", position_ - *file_bytes_);
  for (auto& [place, same, copy] : parts_) {
    Tensor& tensor = contents_.tensors[place.name];
    tensor =
        same != nullptr ? *same : Tensor{{}, {}, {copy ? copy.get() : "", place.end - place.begin}, copy};
    tensor.dtype = std::move(place.dtype);
    tensor.shape = std::move(place.shape);
  }
  return std::move(contents_);
}

SafetensorsLayout::SafetensorsLayout(const Safetensors& contents) {
  std::vector<const TensorMap::value_type*> order;
  order.reserve(contents.tensors.size());
  for (const auto& entry : contents.tensors) order.push_back(&entry);
  // The map is in order of name, which settles ties.
  std::ranges::stable_sort(order, std::greater(),
                           [](const auto* entry) { return element_bytes(entry->second.dtype); });

  Json header = Json::object();
  for (const auto& [key, value] : contents.metadata) header[kMetadataKey][key] = value;
  std::size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string text = dump_json(header);
  while ((kLengthBytes + text.size()) % kDataAlignment != 0) text += ' ';
  const std::uint64_t header_bytes = text.size();
  start.assign(reinterpret_cast<const char*>(&header_bytes), kLengthBytes).append(text);
  pieces.emplace_back(start);
  for (const auto* entry : order) pieces.push_back(entry->second.bytes);
}

void write_safetensors(const std::filesystem::path& path, const Safetensors& contents) {
  const SafetensorsLayout layout(contents);
  if (layout.start.size() - kLengthBytes > kMaxHeaderBytes) {
    fail("{}: cannot write a header of more than {} bytes", path.string(), kMaxHeaderBytes);
  }
  AtomicFile file(path);
  for (const std::string_view piece : layout.pieces) file.write(piece);
  file.commit();
}

std::string content_checksum(const Safetensors& contents) {
  std::uint64_t hash = 0;
  const auto add = [&hash](std::string_view part) { hash = fast_hash(part, hash); };
  for (const auto& [key, value] : contents.metadata) {
    if (key == "checksum") continue;
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : contents.tensors) {
    add(name);
    add(tensor.dtype);
    add(to_string(tensor.shape));
    add(tensor.bytes);
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace turnout::inline base
