#pragma once

#include "model/sharing.h"

namespace gpuyard {

/// How well one host could serve a request just now. Only booking tells for sure, and only it knows the quotas.
struct Offer {
  bool fits_now = false;
  bool fits_ever = false;
  std::string refusal;  // Unless it fits now: why not, and who has each GPU.
  bool has_directory = false;
  std::size_t in_line = 0;
  std::size_t crowded = 0;  // Cards that would be over-subscribed.
  std::size_t opened = 0;   // Free cards that would be taken.
  Bytes room_left;          // On the cards of a fraction.
  std::size_t free_left = 0;
  std::string program;                // Where gpuyard is there,
  std::optional<std::string> socket;  // and its GPUYARD_SOCKET.
};

void describe(Json& json, Offer& offer);

Offer make_offer(const Sharing& sharing, const Demand& demand, std::optional<Duration> time, Uid asker);

/// As among one machine's cards, the tightest fit wins, so that whole cards and whole hosts stay free.
bool is_better(const Offer& one, const Offer& other);

}  // namespace gpuyard
