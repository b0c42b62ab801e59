#pragma once

#include "base/terminal_text.h"
#include "model/report.h"

namespace gpuyard {

enum class Detail { kBrief, kFull };

/// A job's report for a terminal, its link included. `tunnel` is the line that makes that link work, if any. The
/// figures and the findings are laid out for `width`; its other lines are left to `wrapped_text`.
std::string report_text(const JobReport& job, Detail detail, const std::optional<std::string>& tunnel,
                        std::size_t width = kAnyWidth);

/// How the job ended, or else that it runs or waits.
std::string outcome_words(const JobReport& job);
/// The job or the array, and how it stands or how it ended.
std::string state_line(const JobReport& job);
/// A view gets no scrapes of it now, so it may have ended.
bool is_out_of_sight(const JobReport& job);
/// A node knows only its own part of a job, and a view only the parts that were scraped.
bool is_seen_in_part(const JobReport& job);

/// The `ssh -L` command by which someone logged in over SSH reaches a loopback link from their own computer.
/// `ssh_connection` is the value of SSH_CONNECTION.
std::optional<std::string> tunnel_command(std::string_view url, std::string_view ssh_connection, std::string_view user);
/// The same for whoever runs this process.
std::optional<std::string> own_tunnel_command(std::string_view url);
/// The same through a host as the user names it to ssh, such as `-p 2222 ada@gpu1`.
std::optional<std::string> tunnel_through(std::string_view ssh_target, std::string_view url);

/// `31 %`, or `-` if missing.
std::string percent_text(std::optional<double> percent);

}  // namespace gpuyard
