#include "formats/slurm_config.h"

#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <iomanip>
#include <sstream>

#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"

namespace gpuyard {
namespace {

constexpr int kDeepestInclude = 8;
constexpr std::size_t kLargestSlurmFile = std::size_t{16} << 20U;

SlurmConfig::Line pairs_of(std::string_view text) {
  SlurmConfig::Line pairs;
  std::istringstream words{std::string{text}};
  for (std::string key, value; std::getline(words, key, '=') && words >> std::quoted(value);) {
    pairs.emplace_back(lower_case(trim(key)), value);
  }
  return pairs;
}

}  // namespace

std::string value_in(const SlurmConfig::Line& line, std::string_view key) {
  const auto found = std::ranges::find(line, key, &SlurmConfig::Line::value_type::first);
  return found == line.end() ? "" : found->second;
}

SlurmConfig SlurmConfig::read_optional(const std::string& path, const std::string& cluster) {
  SlurmConfig config;
  config.cluster_ = cluster;
  if (const auto text = read_text_file(path, kLargestSlurmFile)) {
    config.add(*text, parent_folder(path), 0);
  } else if (errno != ENOENT) {
    config.unread_.push_back(path);
  }
  return config;
}

std::optional<SlurmConfig> SlurmConfig::read(const std::string& path) {
  const auto text = read_text_file(path, kLargestSlurmFile);
  return text ? std::optional{parse(*text, parent_folder(path))} : std::nullopt;
}

SlurmConfig SlurmConfig::parse(std::string_view text, const std::string& folder) {
  SlurmConfig config;
  config.add(text, folder, 0);
  return config;
}

void SlurmConfig::add(std::string_view text, const std::string& folder, int depth) {
  std::string joined{text};
  std::erase(joined, '\r');
  boost::replace_all(joined, "\\\n", "");
  for (std::string_view line : split(joined, '\n')) {
    line = trim(line.substr(0, line.find('#')));
    const std::string_view first_word = line.substr(0, line.find_first_of(" \t"));
    if (lower_case(first_word) == "include") {
      include(std::string{trim(line.substr(first_word.size()))}, folder, depth + 1);
    } else if (Line pairs = pairs_of(line); !pairs.empty()) {
      if (pairs.front().first == "clustername") cluster_ = pairs.front().second;
      lines_.push_back(std::move(pairs));
    }
  }
}

void SlurmConfig::include(std::string name, const std::string& folder, int depth) {
  boost::replace_all(name, "%c", lower_case(cluster_));
  const std::string path = name.starts_with('/') ? name : fmt::format("{}/{}", folder, name);
  if (const auto text = depth <= kDeepestInclude ? read_text_file(path, kLargestSlurmFile) : std::nullopt) {
    add(*text, parent_folder(path), depth);
  } else {
    unread_.push_back(path);
  }
}

std::vector<std::string> SlurmConfig::all(std::string_view key) const {
  const std::string wanted = lower_case(key);
  std::vector<std::string> values;
  for (const Line& line : lines_) {
    for (const auto& [name, value] : line) {
      if (name == wanted) values.push_back(value);
    }
  }
  return values;
}

std::string SlurmConfig::value(std::string_view key) const {
  const std::vector<std::string> values = all(key);
  return values.empty() ? "" : values.back();
}

std::optional<std::string> find_slurm_conf(const std::string& hint) {
  if (auto chosen = environment_variable("SLURM_CONF")) return chosen;
  if (::access(hint.c_str(), R_OK) == 0) return hint;
  for (const char* folder :
       {"/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc", "/run/slurm/conf", "/var/spool/slurmd/conf-cache"}) {
    if (std::string path = fmt::format("{}/slurm.conf", folder); ::access(path.c_str(), R_OK) == 0) return path;
  }
  return std::nullopt;
}

std::optional<std::string> node_on_host(const SlurmConfig& slurm, std::string_view host) {
  std::vector<std::string> found;
  for (const SlurmConfig::Line& line : slurm.lines()) {
    if (line.front().first != "nodename") continue;
    const std::vector<std::string> nodes = expand_ranges(line.front().second);
    std::vector<std::string> hosts = expand_ranges(value_in(line, "nodehostname"));
    if (hosts.empty()) hosts = nodes;
    for (std::size_t place = 0; place < nodes.size(); ++place) {
      // One host may stand for a whole list of nodes.
      const std::string& name = hosts[std::min(place, hosts.size() - 1)];
      if (name.substr(0, name.find('.')) == host) found.push_back(nodes[place]);
    }
  }
  return found.size() == 1 ? std::optional{found.front()} : std::nullopt;
}

}  // namespace gpuyard
