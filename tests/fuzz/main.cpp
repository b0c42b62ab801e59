// One libFuzzer program for every parser. GPUYARD_FUZZ names the one to run; without it, their names are printed.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/text.h"
#include "parser.h"

namespace gpuyard {
namespace {

std::function<void(std::string_view)> chosen_parser;

void choose_parser() {
  std::vector<Parser> parsers = typed_text_parsers();
  std::ranges::move(machine_text_parsers(), std::back_inserter(parsers));
  std::ranges::move(python_memory_parsers(), std::back_inserter(parsers));
  const auto chosen = std::ranges::find(parsers, environment_variable("GPUYARD_FUZZ").value_or(""), &Parser::name);
  if (chosen == parsers.end()) {
    for (const Parser& parser : parsers) write_all(STDOUT_FILENO, fmt::format("{}\n", parser.name));
    ::_exit(0);
  }
  chosen_parser = chosen->read;
  const auto corpus = environment_variable("GPUYARD_FUZZ_CORPUS");
  for (std::size_t place = 0; corpus && place < chosen->examples.size(); ++place)
    replace_file(fmt::format("{}/example-{}", *corpus, place), chosen->examples[place]).or_throw();
}

}  // namespace

std::vector<std::string> words_in(std::string_view text) {
  const auto lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

UniqueFd file_with(std::string_view text) {
  UniqueFd file{::memfd_create("input", 0)};
  write_all(file.get(), text);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace gpuyard

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  gpuyard::choose_parser();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    gpuyard::chosen_parser({reinterpret_cast<const char*>(bytes), size});
  } catch (const gpuyard::Failure&) {  // NOLINT(bugprone-empty-catch): that is how bad input is refused.
  }
  return 0;
}
