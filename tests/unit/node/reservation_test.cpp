#include "node/matchers.h"

namespace gpuyard {
namespace {

template <class Reply>
std::string refusal_in(const Result<Reply>& reply) {
  return reply ? "" : reply.error().message;
}

std::vector<int> reserved_gpus(FakeNode& node) { return node.status().reservations.at(0).gpus; }

TEST(Reservations, KeepOffOnlyTheJobsThatWouldRunIntoThem) {
  FakeNode node{{.gpus = 1}};
  EXPECT_EQ(node.reserve(kAda, 1, 2h, 1h)->reservation.id, "r1");
  EXPECT_THAT(node.states(), ElementsAre("free"));
  for (const BookRequest& request : {BookRequest{}, timed(3h), part("1GiB"), BookRequest{{{.over_subscribe = true}}}}) {
    EXPECT_THAT(node.run(kBen, request).request->refusal(),
                testing::ContainsRegex("GPU 0 is reserved from .*; with --time 1h59m or less it would start now"));
  }
  const FakeJob fits = node.run(kBen, timed(1h));
  EXPECT_THAT(fits.gpus(), ElementsAre(0));
  const auto extend = [&](Duration time) {
    return node.ask(fits.holder, ExtendRequest{{.id = fits.id()}, node.host().date() + time})->refusal();
  };
  EXPECT_THAT(extend(121min), HasSubstr("GPU 0 is reserved from"));
  EXPECT_EQ(extend(119min), "");
}

TEST(Reservations, ServeTheirOwnerAheadOfTheQueueAndThenTheQueue) {
  FakeNode node{{}};
  node.run(kCy);
  ASSERT_TRUE(node.reserve(kAda, 1, 5s, 30s));
  const FakeJob bens = node.run(kBen, waiting("ben's"));
  node.advance(6s);
  EXPECT_THAT(node.states(), ElementsAre("booked", "kept"));
  EXPECT_EQ(node.status().gpus[1].kept_for.value().reservation_id, "r1");
  const FakeJob first = node.run(kAda);
  EXPECT_THAT(first.gpus(), ElementsAre(1));
  FakeJob second = node.run(kAda, waiting("second"));
  node.finish(first);
  node.advance();
  ASSERT_THAT(second.gpus(), ElementsAre(1));
  node.start_command(second);
  node.finish(second);
  node.advance(30s);
  EXPECT_THAT(bens.gpus(), ElementsAre(1));
  EXPECT_THAT(node.status().reservations, IsEmpty());
}

TEST(Reservations, AreWhatTheOwnersActivationGetsFirst) {
  FakeNode node{{}};
  ASSERT_TRUE(node.reserve(kAda, 1, 0s, 1h, {.indices = {"1"}}));
  EXPECT_THAT(node.activate(node.log_in(kAda), 1, "4GiB").gpus(), ElementsAre(1));
  EXPECT_EQ(node.status().gpus[1].bookable, Bytes{});
  EXPECT_THAT(node.run(kBen, part("4GiB")).gpus(), ElementsAre(0));
}

TEST(Reservations, ARequestThatMustOutwaitOneKeepsNoOtherGpu) {
  FakeNode node{{}};
  ASSERT_TRUE(node.reserve(kAda, 1, 48h, 1h));
  node.run(kBen, waiting("large", 2));
  EXPECT_THAT(node.run(kCy).gpus(), ElementsAre(1));
}

TEST(Reservations, NeverStopAJobThatWasThereFirstButMove) {
  FakeNode node{{.limits = {.reservation_grace = 10s}}};
  const FakeJob first = node.run(kBen);
  const FakeJob other = node.run(kCy);
  EXPECT_THAT(node.reserve(kAda, 1, 5s, 1h)->notes, ElementsAre(HasSubstr("GPU 0 may still be in use")));
  node.run(kCy, waiting("cy's"));
  const FakeJob adas = node.run(kAda, waiting("ada's"));
  node.advance(30s);
  EXPECT_THAT(reserved_gpus(node), ElementsAre(0));
  node.finish(other);
  node.advance();
  EXPECT_THAT(reserved_gpus(node), ElementsAre(1));
  EXPECT_THAT(adas.gpus(), ElementsAre(1));
  EXPECT_TRUE(node.is_running(first.command));
  EXPECT_THAT(node.machine().signals, IsEmpty());
  node.restart();
  node.advance();
  EXPECT_THAT(reserved_gpus(node), ElementsAre(1));
}

TEST(Reservations, AreGivenBackWhenUnused) {
  FakeNode node{{.gpus = 1, .limits = {.reservation_grace = 20s}}};
  ASSERT_TRUE(node.reserve(kAda, 1, 10s, 1h));
  const FakeJob bens = node.run(kBen, waiting("ben's"));
  node.advance(25s);
  const FakeJob adas = node.run(kAda);
  node.advance(30s);
  node.finish(adas);
  node.advance(15s);
  EXPECT_THAT(node.states(), ElementsAre("kept"));
  node.advance(7s);
  EXPECT_THAT(bens.gpus(), ElementsAre(0));
  EXPECT_THAT(node.incidents(), ElementsAre("reservation took-back"));
}

TEST(Reservations, KeepWithinTheQuotaTheHorizonAndEachOther) {
  FakeNode node{{.gpus = 3, .limits = {.everyone = {.max_gpus = 2, .max_time = 8h}, .reservation_horizon = 48h}}};
  EXPECT_THAT(refusal_in(node.reserve(kAda, 3, 1h, 1h)), HasSubstr("your quota is 2 GPUs"));
  EXPECT_THAT(refusal_in(node.reserve(kAda, 1, 1h, 9h)), HasSubstr("at most 8h"));
  EXPECT_THAT(refusal_in(node.reserve(kAda, 1, 49h, 1h)), HasSubstr("at most 2d 00h ahead"));
  EXPECT_THAT(refusal_in(node.reserve(kAda, 1, -1h, 2h)), HasSubstr("has passed"));
  EXPECT_THAT(refusal_in(node.reserve(kAda, 0, 1h, 1h)), HasSubstr("needs a GPU"));
  EXPECT_THAT(node.reserve(kAda, 2, 1h, 2h)->reservation.gpus, ElementsAre(0, 1));
  EXPECT_THAT(refusal_in(node.reserve(kAda, 1, 2h, 2h)), HasSubstr("you would have 3 reserved"));
  EXPECT_THAT(refusal_in(node.reserve(kBen, 2, 2h, 2h)), HasSubstr("other reservations leave only 1"));
  EXPECT_THAT(node.reserve(kBen, 2, 3h, 2h)->reservation.gpus, ElementsAre(0, 1));
  node.options.limits.reservation_horizon.reset();
  node.restart();
  EXPECT_THAT(refusal_in(node.reserve(kCy, 1, 1h, 1h)), HasSubstr("turned reservations off"));
}

TEST(Reservations, AreEndedByTheirOwnerOrRootAndNoIdComesTwice) {
  FakeNode node{{}};
  for (const Duration from : {1h, 2h, 3h}) ASSERT_TRUE(node.reserve(kAda, 1, from, 1h));
  EXPECT_THAT(refusal_in(node.unreserve(kBen, {"r1"})), HasSubstr("only its owner or root"));
  EXPECT_THAT(refusal_in(node.unreserve(kAda, {"r9"})), HasSubstr("no reservation 'r9'"));
  EXPECT_THAT(node.unreserve(kRoot, {.all = true})->reservations, IsEmpty());
  EXPECT_THAT(node.unreserve(kAda, {.name = "other"})->reservations, IsEmpty());
  EXPECT_THAT(node.unreserve(kRoot, {"r3"})->reservations, ElementsAre("r3"));
  node.restart();
  node.advance();
  EXPECT_THAT(node.unreserve(kAda, {.all = true})->reservations, ElementsAre("r1", "r2"));
  EXPECT_EQ(node.reserve(kAda, 1, 1h, 1h)->reservation.id, "r4");
}

TEST(Reservations, OneThatCannotBeSavedNeverWas) {
  FakeNode node{{}};
  node.refuse_writes(true);
  EXPECT_THAT(refusal_in(node.reserve(kAda, 2, 0s, 1h)), HasSubstr("disk"));
  node.refuse_writes(false);
  EXPECT_THAT(node.run(kBen).gpus(), ElementsAre(0));
  node.restart();
  EXPECT_THAT(node.status().reservations, IsEmpty());
}

TEST(Reservations, ARequestThatIsSentAgainMakesNoSecondOne) {
  FakeNode node{{}};
  const Caller caller{node.log_in(kAda), kAda};
  const ReserveRequest request{{}, 1, node.host().date() + 1h, 1h};
  std::vector<std::string> ids;
  for (int attempt = 0; attempt < 2; ++attempt) {
    node.node().reserve(caller, request, [&](Result<Reserved> reply) { ids.push_back(reply->reservation.id); });
    node.advance();
    node.restart();
    node.advance();
  }
  EXPECT_THAT(ids, ElementsAre("r1", "r1"));
}

TEST(ARestart, MovesNoReservationOffACardThatIsSlowToAnswer) {
  FakeNode node{{}};
  ASSERT_TRUE(node.reserve(kAda, 1, 0s, 1h));
  node.machine().first_card_is_slow = true;
  node.restart();
  node.advance(1s);
  node.machine().first_card_is_slow = false;
  node.advance(1s);
  EXPECT_EQ(node.states(), (std::vector<std::string>{"kept", "free"}));
}

}  // namespace
}  // namespace gpuyard
