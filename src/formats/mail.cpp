#include "formats/mail.h"

#include <ctime>

#include "base/captured_run.h"
#include "base/child.h"
#include "base/system.h"
#include "base/text.h"

namespace gpuyard {
namespace {

/// RFC 2047, in words that are short enough for it.
std::string subject_header(std::string_view subject) {
  constexpr std::size_t kLongestWord = 45;
  if (std::ranges::none_of(subject, [](unsigned char letter) { return letter > '~'; })) return std::string{subject};
  std::vector<std::string> words{""};
  for (const unsigned char letter : subject) {
    const bool begins_character = (letter & 0xC0U) != 0x80U;
    if (begins_character && words.back().size() >= kLongestWord) words.emplace_back();
    words.back() +=
        std::isalnum(letter) != 0 ? std::string(1, static_cast<char>(letter)) : fmt::format("={:02X}", letter);
  }
  return fmt::format("=?UTF-8?Q?{}?=", join(words, "?=\n =?UTF-8?Q?"));
}

std::string date_header() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T +0000", ::gmtime_r(&now, &parts))};
}

Result<> run_mailer(std::vector<std::string> words, std::string_view input) {
  const std::string program = printable(words.front());
  if (!find_program(words.front()))
    return fail(Fault::kNotFound, "there is no program {}: install it, or set program or smtp under [mail]", program);
  words.insert(words.begin(), {"timeout", "--signal=KILL", "60"});
  const auto ran = run_captured(words, input);
  if (!ran) return ran.error();
  if (ran->succeeded) return {};
  return fail(Fault::kUnavailable, "{} did not send the mail: {}", program,
              ran->errors.empty() ? "it failed or took over a minute" : printable(ran->first_error()));
}

Result<> send_by_smtp(const MailSettings& settings, const std::vector<std::string>& addresses, const Mail& mail) {
  const std::string from = settings.from.value_or("gpuyard@" + settings.domain.value_or(host_name()));
  std::vector<std::string> words{
      "curl",  "--disable",    "--silent",    "--show-error", "--crlf",        "--netrc-optional",
      "--url", *settings.smtp, "--mail-from", from,           "--upload-file", "-"};
  for (const std::string& address : addresses) words.insert(words.end(), {"--mail-rcpt", address});
  return run_mailer(
      std::move(words),
      fmt::format("Date: {}\nFrom: {}\nTo: {}\nSubject: {}\nAuto-Submitted: auto-generated\n"
                  "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n{}",
                  date_header(), from, join(addresses, ", "), subject_header(mail.subject), mail.body));
}

}  // namespace

bool is_mail_address(std::string_view text) {
  const auto is_letter = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter > 0x7FU;
  };
  const auto is_allowed = [&](char letter) {
    return is_letter(static_cast<unsigned char>(letter)) ||
           std::string_view{".%+-=@'"}.find(letter) != std::string_view::npos;
  };
  return !text.empty() && is_letter(static_cast<unsigned char>(text.front())) && std::ranges::all_of(text, is_allowed);
}

Result<> send_mail(const MailSettings& settings, const Mail& mail) {
  std::vector<std::string> addresses;
  for (const std::string_view piece : split(mail.to, ',')) {
    // From `Ada <ada@example.org>`, only the address.
    const std::size_t open = piece.find('<');
    std::string& address = addresses.emplace_back(
        trim(open == std::string_view::npos ? piece : piece.substr(open + 1, piece.find('>') - open - 1)));
    if (settings.domain && address.find('@') == std::string::npos) address += "@" + *settings.domain;
  }
  if (addresses.empty() || !std::ranges::all_of(addresses, is_mail_address))
    return fail(Fault::kInvalid, "{} is not a mail address", quote(mail.to));
  Mail safe{mail.to, printable(mail.subject), mail.body};
  if (settings.smtp) return send_by_smtp(settings, addresses, safe);
  // Some mail programs run a line that begins with a tilde as a command.
  for (std::size_t at = safe.body.find('~'); at != std::string::npos; at = safe.body.find('~', at + 1)) {
    if (at == 0 || safe.body[at - 1] == '\n') safe.body.insert(at++, " ");
  }
  return run_mailer({settings.program, "-s", safe.subject, join(addresses, ",")}, safe.body);
}

}  // namespace gpuyard
