#include "machines.h"

namespace gpuyard::top {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Picture troubled_picture(int gpus, int jobs) {
  Picture picture = picture_with(gpus, jobs);
  for (RunningJob& job : picture.jobs) job.name = "学習ジョブ e\u0301\033[2J\n\xff🚀";
  picture.queue.assign(5,
                       {.place = 1, .user = "ben", .name = "eval", .gpus = 2, .since = kNoon - 90s, .reason = "busy"});
  if (gpus < 4) return picture;
  picture.node.reservations.push_back({.id = "r1", .user = "cy", .gpus = {0}, .from = kNoon + 1h, .until = kNoon + 2h});
  picture.node.gpus[1].unbooked.push_back({.pid = Pid{77}, .user = "cy", .name = "python"});
  picture.node.gpus[2].mig_slot = 3;
  picture.node.gpus[3] = {.index = 3, .state = GpuState::kLost, .problem = "it fell off the bus"};
  return picture;
}

/// Every box that opens in a column closes there, with nothing written over its sides.
void expect_whole_boxes(const std::vector<std::string>& lines) {
  std::vector<int> sides;
  const auto columns_of = [](const std::string& line, std::initializer_list<std::string_view> glyphs) {
    std::vector<int> columns;
    for (const std::string_view glyph : glyphs) {
      for (auto at = line.find(glyph); at != std::string::npos; at = line.find(glyph, at + 1))
        columns.push_back(width_of({{line.substr(0, at)}}));
    }
    std::ranges::sort(columns);
    return columns;
  };
  for (const std::string& line : lines) {
    ASSERT_EQ(columns_of(line, {"│", "╰", "╯"}), sides) << join(lines, "\n");
    sides = columns_of(line, {"│", "╭", "╮"});
  }
  EXPECT_TRUE(sides.empty()) << join(lines, "\n");
}

TEST_F(TopScreen, StaysWithinEverySizeWithItsBoxesWhole) {
  const std::vector<std::vector<Machine>> scenes{{machine_with(troubled_picture(0, 0))},
                                                 {machine_with(troubled_picture(1, 1))},
                                                 {machine_with(troubled_picture(4, 6))},
                                                 {machine_with(troubled_picture(64, 12))},
                                                 {machine_with(troubled_picture(8, 3)),
                                                  {.name = "g2", .error = "no route"},
                                                  machine_with(troubled_picture(3, 2), "g3")}};
  for (const auto& machines : scenes) {
    for (const int width : {0, 1, 7, 24, 41, 80, 133}) {
      for (const int height : {0, 1, 3, 7, 12, 24, 51}) {
        for (const std::string_view typed : {"", "j", "j\r", "g"}) {
          const auto lines = plain_lines(draw_screen(machines, after_typing(typed, machines), {width, height}));
          ASSERT_EQ(lines.size(), height);
          for (const std::string& line : lines) ASSERT_LE(width_of({{line}}), width) << line;
          if (width > 1) expect_whole_boxes(lines);
        }
      }
    }
  }
}

TEST_F(TopScreen, ShowsEveryGpuWithItsHolderAndAFindingAt80By24) {
  for (const int gpus : {1, 2, 3, 4, 8, 16}) {
    const std::string text = screen_text({machine_with(picture_with(gpus, 200))});
    for (int at = 0; at < gpus; ++at) EXPECT_THAT(text, HasSubstr(fmt::format("ada e{} ", at)));
    EXPECT_THAT(text, AllOf(HasSubstr("g1  simulated"), HasSubstr("of 200"), HasSubstr("▲ Waiting for the CPU")));
  }
}

TEST_F(TopScreen, NamesFaultsUnbookedUsersMigAndTheQueue) {
  for (const Size size : {Size{80, 24}, Size{160, 50}}) {
    EXPECT_THAT(screen_text({machine_with(troubled_picture(4, 1))}, size),
                AllOf(HasSubstr("LOST"), HasSubstr("it fell off the bus"), HasSubstr("cy unbooked"), HasSubstr("2:3"),
                      HasSubstr("5 waiting"), HasSubstr("ben eval  2 GPUs  1m 30s")));
  }
}

TEST_F(TopScreen, AMissingReadingIsNeverZero) {
  Picture picture = picture_with(1, 1);
  picture.node.gpus[0].utilization_percent.reset();
  picture.node.gpus[0].memory_used.reset();
  picture.jobs[0] = {{.id = "e0"}};
  EXPECT_THAT(screen_text({machine_with(picture)}),
              AllOf(ContainsRegex("load +- +mem +-"), Not(HasSubstr("%")), Not(HasSubstr("▁")), Not(HasSubstr("0.0"))));
}

TEST_F(TopScreen, UsersTextStaysTextAndAsciiIsAscii) {
  const std::vector machines{machine_with(troubled_picture(4, 2))};
  EXPECT_THAT(screen_text(machines, {200, 50}), HasSubstr("学習ジョブ e\u0301\\x1b[2J\\x0a\\xff🚀"));
  for (const std::string& line : draw_screen(machines, {}, {200, 50}).lines({.styles = false, .unicode = false}))
    EXPECT_TRUE(std::ranges::all_of(line, [](char byte) { return byte >= ' ' && byte <= '~'; })) << line;
  EXPECT_THAT(join(draw_screen(machines, {}, {80, 24}).lines({.colour = false}), ""), Not(ContainsRegex(";3[0-9]m")));
}

TEST_F(TopScreen, AChosenJobShowsItsEvidenceAdviceAndLinkAndStaysChosen) {
  const std::vector machines{machine_with(picture_with(4, 200))};
  const View view = after_typing("\033[F\033[A\033[1;5C", machines);
  EXPECT_THAT(screen_text(machines, {80, 24}, view),
              AllOf(HasSubstr(">e198"), HasSubstr("http://g1/job/e198"), HasSubstr("31 % busy"),
                    HasSubstr("`#SBATCH --cpus-per-task=16`")));
  EXPECT_THAT(screen_text({machine_with(picture_with(16, 199))}, {80, 24}, view), HasSubstr(">e198"));
  EXPECT_THAT(screen_text(machines, {80, 24}, after_typing("\033", machines, view)), Not(HasSubstr("http")));
}

TEST_F(TopScreen, AJobsPageScrollsToItsEndAndNoFurther) {
  const std::vector machines{machine_with(picture_with(1, 1))};
  const View view = within_bounds(after_typing("j\r\033[F", machines), machines, {30, 6});
  EXPECT_THAT(plain_lines(draw_screen(machines, view, {30, 6})).back(), HasSubstr("worker."));
}

TEST_F(TopScreen, TheWorstFindingSortsFirstAndFillsSpareRoom) {
  Picture picture = picture_with(2, 3);
  picture.jobs[2].findings[0].severity = Severity::kCritical;
  const std::vector machines{machine_with(picture)};
  EXPECT_EQ(after_typing("sj", machines).chosen, "g1/e2");
  EXPECT_THAT(screen_text(machines, {120, 40}), HasSubstr("http://g1/job/e2"));
}

TEST_F(TopScreen, ShowsSeveralMachinesEachWithItsDataOrItsError) {
  std::vector machines{machine_with(picture_with(2, 1)), Machine{.name = "g2", .error = "no route to g2"},
                       machine_with(picture_with(2, 1), "g3")};
  machines[2].overdue = 12s;
  const auto complete = AllOf(ContainsRegex("g1 +e0"), ContainsRegex("g3 +e0"), HasSubstr("no route to g2"),
                              HasSubstr("This screen is 12s old"));
  EXPECT_THAT(screen_text(machines), complete);
  EXPECT_THAT(join(plain_lines(draw_printout(machines, 100)), "\n"), complete);
}

TEST(TopHistory, KeepsAGapWhereNothingWasReadUntilTheRecordedPastFillsIt) {
  Machine machine;
  const auto take = [&](Duration after, double load, std::vector<Trail> past = {}) {
    Picture picture = picture_with(1, 1);
    picture.node.time += after;
    picture.node.gpus[0].utilization_percent = load;
    picture.history = std::move(past);
    machine.take(picture, 3s);
    return machine.picture->history[0];
  };
  take(0s, 10);
  take(2s, 20);
  const Trail trail = take(6s, 40);
  constexpr std::optional<float> kGap;
  EXPECT_THAT(trail.load, ElementsAre(10, 20, 20, kGap, kGap, kGap, 40));
  EXPECT_THAT(trail.means(trail.load, 5, 2), ElementsAre(kGap, 15, 20, kGap, 40));
  EXPECT_THAT(take(6s, 40, {{"GPU-0", epoch_second(kNoon) + 4, {1, 2, 3, 4, 5, 6}}}).load,
              ElementsAre(1, 10, 20, 20, 5, 6, kGap, 40));
  EXPECT_EQ(take(24h, 50).load.size(), Trail::kLongest);
}

TEST_F(TopScreen, APictureReadsBackFromItsJson) {
  Picture picture = *machine_with(troubled_picture(4, 3)).picture;
  for (RunningJob& job : picture.jobs) job.name = "学習";
  const auto read_back = from_json<Picture>(to_json(picture));
  EXPECT_EQ(to_json(read_back), to_json(picture));
  EXPECT_EQ(screen_text({machine_with(read_back)}, {160, 50}), screen_text({machine_with(picture)}, {160, 50}));
}

}  // namespace
}  // namespace gpuyard::top
