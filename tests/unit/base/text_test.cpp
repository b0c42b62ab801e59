#include "base/text.h"

#include <gmock/gmock.h>

#include <random>

#include "base/json.h"
#include "base/raw_text.h"

namespace gpuyard {
namespace {

struct Note {
  std::string text;
  std::optional<double> figure;
  std::uint16_t count = 7;
};

void describe(Json& json, Note& note) {
  json("text", note.text);
  json("figure", note.figure);
  json("count", note.count);
}

TEST(Text, CannotSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(printable("\xc2\x9b\xff"), "\\u009b\\xff");
  EXPECT_EQ(printable("größe 模型"), "größe 模型");
}

TEST(Text, IsNeverCutInsideACharacter) { EXPECT_EQ(valid_utf8("a模型b", 6), "a模"); }

TEST(Text, StaysOneWordToAShell) {
  EXPECT_EQ(shell_word("--lr=3"), "--lr=3");
  EXPECT_EQ(shell_word("it's $(x)"), "'it'\\''s $(x)'");
  EXPECT_EQ(shell_word(""), "''");
}

TEST(Text, FindsAKeyOnlyAtTheStartOfALine) {
  EXPECT_EQ(number_after("total_rss 5\nrss 7\n", "rss "), 7);
  EXPECT_EQ(number_after("total_rss 5\n", "rss "), std::nullopt);
}

TEST(JsonText, IsPlainAsciiWhateverGoesInAndReadsBack) {
  std::mt19937 random{1};
  for (int round = 0; round < 500; ++round) {
    std::string bytes(random() % 12, ' ');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string text = valid_utf8(bytes + "</script>");
    const std::string line = to_json(Note{text});
    EXPECT_TRUE(std::ranges::all_of(line, [](char letter) { return letter >= ' ' && letter <= '~' && letter != '<'; }))
        << line;
    EXPECT_EQ(from_json<Note>(line).text, text);
  }
}

TEST(JsonText, GivesNullForWhatIsUnknown) {
  EXPECT_EQ(to_json(Note{}), R"({"text":"","figure":null,"count":7})");
  EXPECT_EQ(to_json(Note{.figure = NAN}), to_json(Note{}));
}

TEST(JsonText, SkipsUnknownFieldsAndRefusesWrongTypes) {
  EXPECT_EQ(from_json<Note>(R"({"later":[1],"figure":2.5})").figure, 2.5);
  EXPECT_EQ(from_json<Note>("{}").count, 7);
  for (const char* line : {R"({"count":-1})", R"({"count":70000})", R"({"count":1.5})", R"({"text":3})", "[]", "{"}) {
    EXPECT_THROW(from_json<Note>(line), Failure) << line;
  }
}

TEST(RawText, RefusesDigitsThatAreNoBytes) {
  EXPECT_EQ(from_json<RawText>(R"({"hex":"41ff"})").bytes, "A\xff");
  for (const char* text : {R"({"hex":"4q"})", R"({"hex":"411"})"}) EXPECT_THROW(from_json<RawText>(text), Failure);
}

}  // namespace
}  // namespace gpuyard
