// python_dump PID: reads that process's Python stacks as the lines on standard input ask, and answers each in JSON.
//   main COUNT  that many samples of the main thread
//   others      the other threads
//   cost COUNT  the mean cost of opening, and of that many samples

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "stacks/python/python_reader.h"

namespace gpuyard {
namespace {

class MemoryFile : public ProcessMemory {
 public:
  explicit MemoryFile(const std::string& path) : file_(open_file(path, O_RDONLY)) {}

  std::size_t read(std::uint64_t address, std::span<std::byte> into) override {
    ++reads;
    return std::max<ssize_t>(::pread(file_.get(), into.data(), into.size(), static_cast<off_t>(address)), 0);
  }

  int reads = 0;

 private:
  UniqueFd file_;
};

nlohmann::json described(const PythonStack& stack) {
  constexpr std::array kOutcomes{"read", "no frames", "torn", "gone"};
  auto frames = nlohmann::json::array();
  for (const PythonFrame& frame : stack.frames) frames.push_back({frame.file, frame.function, frame.line});
  return {{"outcome", kOutcomes.at(static_cast<int>(stack.outcome))}, {"frames", frames}, {"callee", stack.callee}};
}

template <class Work>
nlohmann::json mean_cost(MemoryFile& memory, int count, Work work) {
  memory.reads = 0;
  const std::clock_t start = std::clock();
  for (int done = 0; done < count; ++done) work();
  return {{"microseconds", static_cast<double>(std::clock() - start) / count}, {"reads", memory.reads / count}};
}

int answer_requests(const std::string& folder) {
  MemoryFile memory{folder + "/mem"};
  const std::string maps = read_file(folder + "/maps").value_or("");
  auto opened = PythonReader::open(memory, maps);
  if (!opened) {
    std::cout << nlohmann::json{{"error", opened.error().message}} << '\n';
    return 1;
  }
  PythonReader& reader = **opened;
  // Reading std::cin flushes std::cout.
  std::cout << nlohmann::json{{"version", reader.version()}} << '\n';
  for (std::string request; std::cin >> request;) {
    int count = 0;
    if (request != "others") std::cin >> count;
    auto answer = nlohmann::json::array();
    if (request == "others") {
      for (const PythonStack& stack : reader.other_threads()) answer.push_back(described(stack));
    } else if (request == "cost") {
      answer = {{"open", mean_cost(memory, count, [&] { (void)PythonReader::open(memory, maps); })},
                {"first", mean_cost(memory, count, [&] { (*PythonReader::open(memory, maps))->main_thread(); })},
                {"sample", mean_cost(memory, count, [&] { reader.main_thread(); })}};
    } else {
      for (int done = 0; done < count; ++done) answer.push_back(described(reader.main_thread()));
    }
    std::cout << answer << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace gpuyard

int main(int argc, char** argv) { return argc == 2 ? gpuyard::answer_requests(std::string{"/proc/"} + argv[1]) : 2; }
