#include "cli/table.h"

#include <gmock/gmock.h>

#include "base/text.h"

namespace gpuyard {
namespace {

Table table_of_jobs() {
  Table table{{"ID", "~NAME", ">CORES", "STATE"}, {"CORES"}};
  table.add({"e1", "a-name-that-goes-on-and-on-and-on", "16", "held by ada since the morning, and idle"});
  table.continue_row("8 GiB left");
  return table;
}

TEST(Tables, StayAlignedWithWideCharactersAndEscapeCodes) {
  Table table{{"NAME", ">N"}};
  table.add({"模型", "1"});
  table.add({"\x1b[m", "20"});
  EXPECT_EQ(table.text(kAnyWidth), "NAME     N\n模型     1\n\\x1b[m  20\n");
}

TEST(Tables, HaveOneWholeLineForEachRowInAPipe) {
  EXPECT_EQ(table_of_jobs().text(kAnyWidth),
            "ID  NAME                               CORES  STATE\n"
            "e1  a-name-that-goes-on-and-on-and-on     16  held by ada since the morning, and idle; 8 GiB left\n");
}

TEST(Tables, LoseColumnsCutNamesAndWrapTheLastColumn) {
  EXPECT_EQ(table_of_jobs().text(40),
            "ID  NAME            STATE\n"
            "e1  a-name-that...  held by ada since\n"
            "                    the morning, and\n"
            "                    idle\n"
            "                    8 GiB left\n");
}

TEST(Tables, BecomeAListWhereNoColumnsFit) {
  EXPECT_THAT(table_of_jobs().text(30), testing::StartsWith("ID     e1\nNAME   a-name-that-goes-on-...\nCORES  16\n"));
}

TEST(Tables, FitEveryWidth) {
  Table table = table_of_jobs();
  table.add({"e22", "模型模型模型模型模型模型模型", "1", std::string(90, 'x') + " 模型模型模型模型模型模型模型模型"});
  for (std::size_t width = 20; width < 200; ++width) {
    const std::string text = table.text(width);
    for (const std::string_view line : split(text, '\n')) EXPECT_LE(text_width(line), width) << line;
    EXPECT_EQ(std::ranges::count(text, 'x'), 90);
  }
}

}  // namespace
}  // namespace gpuyard
