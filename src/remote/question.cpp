#include "remote/question.h"

#include "api/locations.h"
#include "base/text.h"
#include "remote/ssh.h"

namespace gpuyard {
namespace {

constexpr std::size_t kLongestComplaint = 300;
constexpr int kSshFailed = 255;

// Login files can take seconds, so they are read only if they may tell where the program or its daemon is.
// tcsh takes no -c beside -l, so the login shell gets its command on standard input.
constexpr std::string_view kFindAndAsk = R"(exec </dev/null
GPUYARD_QUESTION={question}
GPUYARD_FOUND=$(command -v gpuyard)
if [ "$GPUYARD_FOUND" ] && [ "$GPUYARD_SOCKET" -o -S {socket} ]; then eval "$GPUYARD_QUESTION"; exit; fi
GPUYARD_PATH=$PATH
export GPUYARD_QUESTION GPUYARD_FOUND GPUYARD_PATH
echo "exec /bin/sh -c 'eval \"\$GPUYARD_QUESTION\"'" | "${{SHELL:-/bin/sh}}" -l || eval "$GPUYARD_QUESTION"
)";

// Only for the system's daemon: sudo drops GPUYARD_SOCKET, and root has a personal daemon of its own.
constexpr std::string_view kBecomeRoot = R"sh(if [ "$(id -u)" = 0 ]; then rights=root
elif [ -z "$GPUYARD_SOCKET" ] && [ "$kind" = genv -o -S "$system" ]; then
  for name in "$program" "${program%/*}/genv"; do
    if sudo -n "$name" "$1" --help >/dev/null 2>&1; then program=$name sudo='sudo -n' rights=root; break; fi
  done
fi
)sh";

constexpr std::string_view kEitherProgram = "${GPUYARD_FOUND:-$(command -v gpuyard || command -v genv)}";

// The answer is gathered and then printed at once, since what a start-up file left in the background may print too.
constexpr std::string_view kAsk = R"(PATH=$PATH${{GPUYARD_PATH:+:$GPUYARD_PATH}}
program={program} sudo= rights=user system={socket}
unset GPUYARD_QUESTION GPUYARD_FOUND GPUYARD_PATH
kind=${{program##*/}}
set -- {words}
[ "$kind" = genv ] && set -- {genv_words}
{become_root}exec 3>&1
errors=$(exec 2>&1
  output=$([ "$program" ] && {feed}$sudo "$program" "$@" 3>&-; echo {mark} $? $rights ${{kind:-none}})
  printf '%s\n%s\n' {mark} "$output" >&3
  echo {mark})
printf '%s\n%s\n' {mark} "$errors" >&2
)";

/// What stands between the two marks, and the rest of the second one's line.
std::optional<std::pair<std::string_view, std::string_view>> between_marks(std::string_view text,
                                                                           std::string_view mark) {
  const std::size_t opening = text.find(fmt::format("{}\n", mark));
  if (opening == std::string_view::npos) return std::nullopt;
  text.remove_prefix(opening + mark.size() + 1);
  const std::size_t closing = text.find(mark);
  const std::size_t end = text.find('\n', closing);
  if (end == std::string_view::npos) return std::nullopt;
  return std::pair{text.substr(0, closing), text.substr(closing + mark.size(), end - closing - mark.size())};
}

std::string as_typed(std::vector<std::string> words) {
  for (std::string& word : words) word = shell_word(word);
  return join(words, " ");
}

std::string last_words(std::string_view text) {
  text = trim(text);
  std::string_view line = trim(text.substr(text.rfind('\n') + 1));
  if (line.starts_with("gpuyard: ")) line.remove_prefix(line.find(' ') + 1);
  return printable(line.substr(0, kLongestComplaint));
}

}  // namespace

std::string question_script(const Question& question, std::string_view mark) {
  const std::string feed = question.input.empty() ? "" : "printf %s " + shell_word(question.input) + " | ";
  // In two halves, so that a shell which echoes its commands does not print it.
  const std::string halves = fmt::format("{}\"\"{}", mark.substr(0, 1), mark.substr(1));
  const std::string ask =
      fmt::format(kAsk, fmt::arg("become_root", question.as_root ? kBecomeRoot : ""), fmt::arg("mark", halves),
                  fmt::arg("feed", feed), fmt::arg("socket", system_locations().socket),
                  fmt::arg("program", question.program ? shell_word(*question.program) : std::string{kEitherProgram}),
                  fmt::arg("words", as_typed(question.words)),
                  fmt::arg("genv_words", as_typed(question.genv_words.empty() ? question.words : question.genv_words)));
  return fmt::format(kFindAndAsk, fmt::arg("question", shell_word(ask)), fmt::arg("socket", system_locations().socket));
}

std::optional<Answer> marked_answer(const PoolHost& host, std::string_view output, std::string_view errors,
                                    std::string_view mark) {
  const auto complained = between_marks(errors, mark);
  const auto said = complained ? between_marks(output, mark) : std::nullopt;
  if (!said) return std::nullopt;
  const std::vector<std::string_view> ending = split(said->second, ' ');
  if (ending.size() != 3) return std::nullopt;
  Answer answer{.host = host,
                .status = to_number<int>(ending[0]).value_or(1),
                .output = std::string{said->first},
                .errors = std::string{complained->first},
                .is_genv = ending[2] == "genv",
                .as_root = ending[1] == "root",
                .lacks_program = ending[2] == "none"};
  if (answer.lacks_program) answer.problem = "neither gpuyard nor genv is on the PATH there: install gpuyard";
  return answer;
}

std::string connection_problem(const PoolHost& host, std::string_view errors, int ssh_status) {
  const auto says = [&](std::string_view words) { return errors.find(words) != std::string_view::npos; };
  std::string words = last_words(errors);
  if (ssh_status != kSshFailed || words.empty())
    return fmt::format("it ended with status {} and no answer{}{}", ssh_status, words.empty() ? "" : ": ", words);
  const std::string by_hand = fmt::format("`ssh {}`", ssh_destination(host));
  if (says("HOST IDENTIFICATION HAS CHANGED")) return fmt::format("its host key has changed: {} tells more", by_hand);
  if (says("Host key verification failed"))
    return fmt::format("its host key is not known yet: run {} once, and check the key", by_hand);
  if (says("Permission denied (")) return words + " No password is asked for here: use ssh-copy-id and ssh-add";
  return words;
}

std::optional<std::string> failure_of(const Answer& answer) {
  if (answer.problem || answer.status == 0) return answer.problem;
  if (answer.is_genv && answer.errors.find("invalid choice") != std::string::npos)
    return "it runs Genv, which lacks this command: install gpuyard there";
  const std::string words = last_words(answer.errors);
  return words.empty() ? fmt::format("the command ended with status {}", answer.status) : words;
}

}  // namespace gpuyard
