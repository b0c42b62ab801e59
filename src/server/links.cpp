#include "server/links.h"

#include "base/text.h"
#include "formats/address.h"
#include "formats/link_template.h"

namespace gpuyard {

std::string Links::overview() const { return base + (secret.empty() ? "/" : "/?key=" + secret); }

std::string Links::job(const Job& job) const {
  if (job_template) return fill_link(*job_template, job).or_throw();
  std::vector<std::string> query;
  // A history never has an environment's id twice. A view can, once a node has begun a new history.
  if (job.kind != JobKind::kEnvironment || names_cluster)
    query.push_back(fmt::format("at={}", job.start.time_since_epoch() / 1s));
  if (names_cluster) query.push_back("cluster=" + percent_encode(job.cluster));
  if (!secret.empty()) query.push_back("key=" + secret);
  return fmt::format("{}/job/{}{}{}", base, percent_encode(job.id), query.empty() ? "" : "?", join(query, "&"));
}

std::string Links::for_owner(const Job& job) const {
  std::string link = this->job(job);
  if (job.owner_key.empty() || !link.starts_with(base + "/job/")) return link;
  return fmt::format("{}{}owner={}", link, link.find('?') == std::string::npos ? '?' : '&', job.owner_key);
}

}  // namespace gpuyard
