#include "cli/submit/job_folders.h"

#include <fcntl.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "base/text.h"

namespace gpuyard {

// These names are stored, and a later version starts the job.
static void describe(Json& json, JobRecipe& recipe) {
  json("request", recipe.request);
  json("command", recipe.command);
  json("variables", recipe.variables);
  json("directory", recipe.directory);
  json("settings", recipe.settings);
  json.if_set("log", recipe.log);
}

namespace {

// The kernel lets a program have a few megabytes of arguments and variables, and each byte takes two here.
constexpr std::size_t kLongestRecipe = std::size_t{16} << 20U;
constexpr std::size_t kRoomForALog = 8192;
constexpr Duration kTimeToGetAnId = 1h;

/// Tokens sort by age.
std::string token_at(WallTime time) { return fmt::format("{:017}", time.time_since_epoch().count()); }

}  // namespace

std::string with_task(std::string text, std::string_view job_id) {
  if (const auto place = array_task_in(job_id)) boost::replace_all(text, "{task}", std::to_string(place->task));
  return text;
}

bool sync_folder(const std::string& path) {
  const UniqueFd folder = open_file(path, O_RDONLY | O_DIRECTORY);
  // Some network file systems have no such call, and need none.
  return folder && (::fsync(folder.get()) == 0 || errno == EINVAL);
}

JobFolders::JobFolders(const Locations& daemon) {
  // A personal daemon's socket can move, and each daemon counts its ids apart.
  std::error_code unreadable;
  path_ = daemon.personal
              ? daemon.state_dir + "/submitted"
              : fmt::format("{}/submitted-{}", personal_state_folder(),
                            checksum_text(std::filesystem::weakly_canonical(daemon.socket, unreadable).native()));
}

Result<> JobFolders::create() const {
  for (const std::string& folder : {parent_folder(path_), path_, path_ + "/jobs"}) {
    if (auto made = make_folder(folder, 0700); !made) return made;
  }
  return {};
}

Result<> JobFolders::save(JobRecipe& recipe) const {
  if (auto made = create(); !made) return made;
  recipe.request.token = fmt::format("{}-{}", token_at(wall_now()), ::getpid());
  const std::string folder = folder_of(recipe.request.token);
  if (auto made = make_folder(folder, 0700); !made) return made;
  const UniqueFd file = open_file(folder + "/job.json", O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (file && write_all(file.get(), to_json(recipe, Json::Times::kExact)) && ::fsync(file.get()) == 0 &&
      sync_folder(folder) && sync_folder(parent_folder(folder)))
    return {};
  Error error = fail_errno("cannot save the job in {}", printable(path_));
  remove(recipe.request.token);
  return error;
}

Result<JobRecipe> JobFolders::load(const std::string& token) const {
  const std::string path = folder_of(token) + "/job.json";
  const auto text = read_file(path, kLongestRecipe);
  if (!text) {
    const bool is_gone = errno == ENOENT;
    return Error{is_gone ? Fault::kNotFound : Fault::kUnavailable,
                 fail_errno("cannot read the job's command in {}", printable(path)).message};
  }
  const Error damage = fail(Fault::kInvalid, "the job's command in {} is damaged: submit it again", printable(path));
  try {
    auto recipe = from_json<JobRecipe>(*text);
    if (recipe.command.empty()) return damage;
    return recipe;
  } catch (const std::exception&) {
    return damage;
  }
}

bool JobFolders::has_room() const {
  const std::string path = path_ + "/trial";
  UniqueFd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  // A network file system tells at the close.
  const bool is_written = file && write_all(file.get(), std::string(kRoomForALog, ' ')) && ::close(file.release()) == 0;
  const bool is_full = !is_written && (errno == ENOSPC || errno == EDQUOT);
  ::unlink(path.c_str());
  return !is_full;
}

void JobFolders::note_id(const std::string& token, const std::string& id) const {
  // A link needs no free block, and is there whole or not at all.
  std::error_code exists_already;
  std::filesystem::create_symlink(whole_id(id), folder_of(token) + "/id", exists_already);
}

void JobFolders::remove(const std::string& token) const {
  std::error_code left_for_later;
  std::filesystem::remove_all(folder_of(token), left_for_later);
}

void JobFolders::prune(Client& client, bool something_waits) const {
  // The history prunes by the time of the end, so a few long jobs may be older than those that it has dropped.
  constexpr int kKeptBeforeStopping = 20;
  std::vector<std::string> tokens = list_folder(path_ + "/jobs");
  std::ranges::sort(tokens);
  int kept = 0;
  for (auto token = tokens.begin(); token != tokens.end() && kept < kKeptBeforeStopping; ++token) {
    std::error_code has_no_id;
    const std::string id = std::filesystem::read_symlink(folder_of(*token) + "/id", has_no_id);
    if (has_no_id) {
      if (!something_waits && *token < token_at(wall_now() - kTimeToGetAnId)) remove(*token);
      continue;
    }
    const auto job = client.ask_for<Progress>(ProgressRequest{id});
    if (!job && job.error().fault != Fault::kNotFound) return;
    if (job && job->token == *token) {
      ++kept;
    } else {
      remove(*token);
    }
  }
}

std::string JobFolders::log_path(const std::string& token, const std::string& id) const {
  return fmt::format("{}/{}.log", folder_of(token), id);
}

}  // namespace gpuyard
