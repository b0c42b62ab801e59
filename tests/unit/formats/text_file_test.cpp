#include "base/text_file.h"

#include <gmock/gmock.h>

#include "formats/config.h"
#include "formats/host_list.h"
#include "formats/slurm_config.h"
#include "temporary_folder.h"

namespace gpuyard {
namespace {

std::string as_utf16(std::u16string_view text, bool is_big_endian = false) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string{text}) {
    bytes += static_cast<char>(is_big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(is_big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

class TextFile : public testing::Test {
 protected:
  std::string saved(const std::string& bytes) {
    folder_.write("file", bytes);
    return folder_.path() + "/file";
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(TextFile, IsWhatItsMarkSays) {
  for (const std::string& bytes :
       {std::string{"45°C"}, std::string{"\uFEFF45°\uFEFFC"}, as_utf16(u"45°\uFEFFC"), as_utf16(u"45°C", true)})
    EXPECT_EQ(read_text_file(saved(bytes)), "45°C");
}

TEST_F(TextFile, WithoutAMarkIsLeftAsItIs) {
  for (const std::string& bytes : {as_utf16(u"gpu").substr(2), std::string{"caf\xe9"}, std::string{"\xef\xbb"}})
    EXPECT_EQ(read_text_file(saved(bytes)), bytes);
}

TEST_F(TextFile, ReadsTheSameWhereverABlockEnds) {
  for (std::size_t length = 65532; length <= 65536; ++length) {
    const std::string filling(length, 'a');
    EXPECT_TRUE(read_text_file(saved(filling + "\uFEFFz")) == filling + "z") << length;
    EXPECT_TRUE(read_text_file(saved(as_utf16(std::u16string(length / 2, u'a') + u"😀"))) ==
                filling.substr(0, length / 2) + "😀");
  }
}

TEST_F(TextFile, ThatIsDamagedOrEndlessIsNotReadWhole) {
  EXPECT_EQ(read_text_file(saved(as_utf16(std::u16string{u'a', 0xdc00, u'b'}))), std::nullopt);
  EXPECT_EQ(errno, EILSEQ);
  EXPECT_EQ(read_text_file("/dev/zero", 5), std::string(5, '\0'));
}

TEST_F(TextFile, IsHowSettingsAreRead) {
  EXPECT_THAT(*read_host_file(saved(as_utf16(u"gpu1\r\n"))), testing::ElementsAre(PoolHost{"gpu1"}));
  EXPECT_EQ(SlurmConfig::read(saved("\uFEFFClusterName=lab\n"))->value("ClusterName"), "lab");
  const std::string config = saved(as_utf16(u"[findings]\r\nlow_load = 11\r\n"));
  EXPECT_EQ(load_config({.config = config}, config)->thresholds.low_load_percent, 11);
}

}  // namespace
}  // namespace gpuyard
