#include <zlib.h>

#include "data/logs/logs.h"

namespace turnout::data {
namespace {

using test::Strings;
using testing::HasSubstr;

std::string gzipped(std::string bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

TEST_F(Logs, GzipMayHaveManyMembers) {
  const std::string file =
      gzipped("text,label\none,a\ntw") + gzipped("") + gzipped("o,b\n") + std::string(9, '\0');
  EXPECT_EQ(rows(file), (Strings{"one", "two"}));
  EXPECT_EQ(source_.format, "CSV (gzip)");
  const Dataset dataset = read_dataset({folder_ / "log"});
  EXPECT_EQ(test::rows_of(dataset), (Strings{"a: one", "b: two"}));
  EXPECT_EQ(dataset.sources.at(0).format, "CSV (gzip)");

  Strings numbers;
  std::string lines;
  for (int i = 0; i < 100'000; ++i) lines += numbers.emplace_back(std::to_string(i)) + '\n';
  EXPECT_TRUE(rows(gzipped(lines)) == numbers);
}

TEST_F(Logs, DamagedGzipIsRefused) {
  const std::string good = gzipped("one\ntwo\n");
  for (std::size_t size = 2; size < good.size(); ++size)
    EXPECT_THAT(refusal(good.substr(0, size)), HasSubstr("log: is gzip that was cut short")) << size;
  std::string changed = good;
  changed[changed.size() - 6] ^= 1;
  EXPECT_THAT(refusal(changed), HasSubstr("is damaged gzip"));
  EXPECT_THAT(refusal(good + "three\n"), HasSubstr("is damaged gzip"));
  EXPECT_THAT(refusal(gzipped(good)), HasSubstr("gzip inside"));
}

TEST_F(Logs, AGzipBombIsRefused) {
  LineReader lines(folder_.write("bomb", test::repeated(gzipped(std::string(1 << 20, 'a') + '\n'), 300)));
  EXPECT_THAT(test::error_of([&] {
                while (lines.next()) continue;
              }),
              HasSubstr("256 MB and 200 times its size"));
}

TEST_F(Logs, AFolderIsItsLogsInOrder) {
  folder_.write("README.md", "Our logs");
  folder_.write("app.csv", "text\nthree, four");
  folder_.write("app.csv.1.gz", gzipped("text\ntwo"));
  folder_.write("app.log-20260101", "one");
  folder_.write("config.yaml", "port: 80");
  EXPECT_EQ(rows_in(folder_.path()), (Strings{"three, four", "two", "one"}));
  EXPECT_EQ(source_.format, "CSV and CSV (gzip) and plain lines");
  EXPECT_THAT(source_.notes, testing::ElementsAre(HasSubstr("README.md: passed over"),
                                                  HasSubstr("config.yaml: passed over: has no requests")));
}

}  // namespace
}  // namespace turnout::data
