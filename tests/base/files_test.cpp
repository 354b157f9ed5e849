#include <rapidcheck.h>
#include <sys/stat.h>

#include <bit>
#include <cmath>

#include "base/cache_dir.h"
#include "base/file.h"
#include "base/lazy_library.h"
#include "base/mapped_file.h"
#include "base/safetensors.h"
#include "support/support.h"

namespace turnout::inline base {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

auto files_in(const TempDir& dir) {
  return std::distance(fs::directory_iterator(dir.path()), {});
}

void replace_file(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

std::string container(const std::string& header, const std::string& data) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

Tensor halves(const char* dtype, const std::vector<std::uint16_t>& bits) {
  Tensor tensor = Tensor::of_text({reinterpret_cast<const char*>(bits.data()), bits.size() * 2});
  tensor.dtype = dtype;
  tensor.shape = {bits.size()};
  return tensor;
}

TEST(CacheDir, FollowsTheVariables) {
  const ScopedEnv home("HOME", "/user");
  const ScopedEnv empty_xdg("XDG_CACHE_HOME", "");
  const ScopedEnv unset("TURNOUT_CACHE", std::nullopt);
  EXPECT_EQ(turnout_cache_dir(), "/user/.cache/turnout");
  const ScopedEnv xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(turnout_cache_dir(), "/xdg/turnout");
  const ScopedEnv own("TURNOUT_CACHE", "/own");
  EXPECT_EQ(turnout_cache_dir(), "/own");
}

TEST(ReadFile, ReadsRegularFilesAndNamesAnythingElse) {
  const TempDir dir;
  const std::string bytes("a\0b", 3);
  EXPECT_EQ(read_file(dir.write("bytes", bytes)), bytes);
  EXPECT_EQ(read_file(dir.write("empty", "")), "");
  EXPECT_THAT(error_of([&] { read_file(dir / "absent"); }), HasSubstr("absent: cannot open: no such file"));
  EXPECT_THAT(error_of([&] { read_file(dir.path()); }), HasSubstr("is a folder"));
  ASSERT_EQ(mkfifo((dir / "fifo").c_str(), 0600), 0);
  EXPECT_THAT(error_of([&] { read_file(dir / "fifo"); }), HasSubstr("is a pipe"));
}

TEST(AtomicFile, ChangesNothingUntilItIsCommitted) {
  const TempDir dir;
  const fs::path path = dir.write("file", "old");
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(files_in(dir), 1);

  const MappedFile reader(path);
  AtomicFile file(path);
  file.write("ne");
  file.write("w");
  EXPECT_EQ(read_file(path), "old");
  file.commit();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(reader.bytes(), "old");
  EXPECT_EQ(files_in(dir), 1);
}

TEST(AtomicFile, KeepsPermissionsAndLinks) {
  const TempDir dir;
  const fs::path target = dir.write("folder/target", "old");
  fs::permissions(target, fs::perms::owner_all);
  fs::create_symlink("folder/target", dir / "link");
  replace_file(dir / "link", "new");
  EXPECT_TRUE(fs::is_symlink(dir / "link"));
  EXPECT_EQ(read_file(target), "new");
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_all);
}

TEST(AtomicFile, NamesWhatItCannotWrite) {
  const TempDir dir;
  EXPECT_THAT(error_of([&] { replace_file(dir / "absent/file", ""); }),
              HasSubstr("absent/file: cannot write"));
  EXPECT_THAT(error_of([&] { replace_file(dir.path(), ""); }), HasSubstr("not a regular file"));
}

TEST(Tensor, ConvertsEveryF16) {
  std::vector<std::uint16_t> bits(1 << 16);
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<std::uint16_t>(i);
  const std::vector<float> values = halves("F16", bits).floats();
  for (const int half : bits) {
    const int exponent = (half >> 10) & 31;
    const auto fraction = static_cast<float>(half & 1023);
    ASSERT_EQ(std::signbit(values[half]), half >= 0x8000) << half;
    if (exponent == 31) {
      ASSERT_TRUE(fraction == 0 ? std::isinf(values[half]) : std::isnan(values[half])) << half;
    } else {
      const float size =
          exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
      ASSERT_EQ(std::abs(values[half]), size) << half;
    }
  }
}

TEST(Tensor, ConvertsBf16) {
  EXPECT_THAT(halves("BF16", {0x3F80, 0xC049, 0x0001, 0x7F80}).floats(),
              ElementsAre(1, -3.140625F, 0x1p-133F, INFINITY));
}

TEST(Tensor, ReadsAPartAndNothingOutsideIt) {
  std::vector<float> out(2);
  for (const Tensor& tensor : {Tensor::of<float>({1, 2, 3}, {3}), halves("F16", {0x3C00, 0x4000, 0x4200}),
                               halves("BF16", {0x3F80, 0x4000, 0x4040})}) {
    out = {0, 0};
    tensor.read_floats(1, out);
    EXPECT_THAT(out, ElementsAre(2, 3));
    EXPECT_THROW(tensor.read_floats(2, out), Error);
    EXPECT_THROW(tensor.read_floats(SIZE_MAX, out), Error);
  }
  EXPECT_THROW(Tensor::of_text("ab").read_floats(0, out), Error);
}

TEST(Tensor, IsFoundByNameTypeAndShape) {
  TensorMap all{{"stage", Tensor::of_text("x")}};
  add_with_prefix(all, "stage.", {{"a", Tensor::of<std::int32_t>({4, 5}, {1, 2})}});
  const TensorMap stage = under_prefix(all, "stage.");
  EXPECT_EQ(stage.size(), 1);
  EXPECT_THAT(copy_tensor<std::int32_t>(stage, "a", {1, 2}), ElementsAre(4, 5));
  EXPECT_EQ(error_of([&] { tensor_named(stage, "b"); }), "the tensor 'b' is missing");
  EXPECT_EQ(error_of([&] { copy_tensor<float>(stage, "a", {2}); }),
            "the tensor 'a' is I32 [1, 2], not F32 [2]");
}

TEST(Safetensors, ReadsBackWhatWasWrittenAndAligned) {
  const TempDir dir;
  EXPECT_TRUE(rc::check([&](const std::vector<std::string>& blobs) {
    Safetensors written;
    for (std::size_t i = 0; i < blobs.size() % 8; ++i) {
      const std::string name = "caf\xC3\xA9 \"" + std::to_string(i);
      const std::size_t width = std::size_t{1} << *rc::gen::inRange(0, 4);
      Tensor tensor = Tensor::of_text(blobs[i].substr(0, blobs[i].size() / width * width));
      tensor.dtype = "U" + std::to_string(width * 8);
      tensor.shape = {1, blobs[i].size() / width};
      written.tensors[name] = tensor;
      if (i % 2 == 1) written.metadata[name] = "line\n" + name;
    }
    write_safetensors(dir / "file", written);
    const Safetensors read = read_safetensors(dir / "file");
    RC_ASSERT(read.metadata == written.metadata && read.tensors.size() == written.tensors.size());
    for (const auto& [name, tensor] : written.tensors) {
      const std::string_view bytes = tensor_named(read.tensors, name, tensor.dtype, tensor.shape).bytes;
      const std::size_t width = std::stoul(tensor.dtype.substr(1)) / 8;
      RC_ASSERT(bytes == tensor.bytes && std::bit_cast<std::uintptr_t>(bytes.data()) % width == 0);
    }
  }));
}

TEST(Safetensors, ACopyOutlivesChangesToItsFile) {
  const TempDir dir;
  for (const std::size_t size : {100, 9'000'003}) {  // the second is read in parts
    std::string bytes(size, 'a');
    for (std::size_t i = 0; i < size; i += 97) bytes[i] = static_cast<char>(i % 251);
    write_safetensors(dir / "file", {{}, {{"a", Tensor::of_text(bytes)}}});
    const Tensor copy = read_safetensors(dir / "file", Access::kCopy, 2).tensors.at("a");
    fs::resize_file(dir / "file", 0);
    EXPECT_TRUE(copy.bytes == bytes);
    EXPECT_THROW(read_safetensors(dir / "file", Access::kCopy), DamagedFile);
  }
}

TEST(LazyLibrary, NamesWhatIsMissing) {
  const TempDir dir;
  EXPECT_THAT(error_of([&] { LazyLibrary("libabsent", 7, dir.path().string(), "a test"); }),
              AllOf(HasSubstr("libabsent.so.7"), HasSubstr("install libabsent, which is needed for a test")));
  const LazyLibrary maths("libm", 6, dir.path().string(), "a test");
  EXPECT_EQ(maths.find<double(double)>("sqrt")(9), 3);
  EXPECT_THAT(error_of([&] { maths.find<void()>("absent"); }), HasSubstr("has no function absent"));
}

TEST(Safetensors, RefusesAFileCutOffAnywhere) {
  const TempDir dir;
  const std::string whole =
      container(R"({"a":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}})", "\x80\x3F\x40\x40");
  EXPECT_THAT(read_safetensors(dir.write("whole", whole)).tensors.at("a").floats(), ElementsAre(1, 3));
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(error_of([&] { read_safetensors(dir.write("cut", whole.substr(0, size))); }),
                HasSubstr(size < kSafetensorsStartBytes ? "too short" : "cut off"));
  }
  EXPECT_THROW(read_safetensors(dir.write("empty", "")), DamagedFile);
}

TEST(Safetensors, NamesTheDamage) {
  const auto with = [](const std::string& shape, const std::string& offsets) {
    return container(R"({"a":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}",
                     "1234");
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"<html>an error page</html>", "not in the safetensors format"},
      {container("{oops}", ""), "its header is damaged"},
      {container(R"({"a":1})", ""), "its header is damaged"},
      {container(R"({"__metadata__":{"a":1}})", ""), "its header is damaged"},
      {with("[1]", "[4,0]"), "bad offsets"},
      {with("[1]", "[0]"), "bad offsets"},
      {with("[-1]", "[0,4]"), "-1 is not a size"},
      {with("1", "[0,4]"), "not a list of sizes"},
      {with("[2]", "[0,4]"), "does not match its shape"},
      {with("[4611686018427387905]", "[0,4]"), "does not match its shape"},  // 2^62 + 1: times 4 wraps to 4
      {with("[1]", "[0,4]") + "56", "2 stray bytes"},
  };
  const TempDir dir;
  for (const auto& [contents, message] : cases) {
    const fs::path path = dir.write("file", contents);
    EXPECT_THROW(read_safetensors(path), DamagedFile);
    EXPECT_THAT(error_of([&] { read_safetensors(path); }),
                AllOf(StartsWith(path.string()), HasSubstr(message)));
  }
}

TEST(Safetensors, ChecksumCoversAllButItself) {
  const Safetensors original{{{"key", "value"}}, {{"a", Tensor::of_text("ab")}}};
  std::vector<Safetensors> changed(6, original);
  changed[0].metadata["key"] = "other";
  changed[1].metadata = {{"keyv", "alue"}};
  changed[2].tensors = {{"b", Tensor::of_text("ab")}};
  changed[3].tensors["a"] = Tensor::of_text("ac");
  changed[4].tensors["a"].dtype = "I8";
  changed[5].tensors["a"].shape = {1, 2};
  for (const Safetensors& other : changed) EXPECT_NE(content_checksum(other), content_checksum(original));
  Safetensors stamped = original;
  stamped.metadata["checksum"] = "anything";
  EXPECT_EQ(content_checksum(stamped), content_checksum(original));
}

}  // namespace
}  // namespace turnout::inline base
