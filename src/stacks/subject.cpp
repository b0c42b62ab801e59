#include "stacks/subject.h"

#include <unistd.h>

#include "base/descriptor_message.h"
#include "base/text.h"
#include "probe/kept_file.h"
#include "probe/procfs.h"
#include "stacks/memory_loan.h"

namespace gpuyard {
namespace {

class OpenedSubject : public Subject, ProcessMemory {
 public:
  OpenedSubject(const OpenedProcess& opened, std::vector<UniqueFd> files)
      : maps_(std::move(files.at(0))),
        variables_(std::move(files.at(1))),
        children_(proc_path(opened.pid, fmt::format("task/{}/children", raw(opened.pid)))) {
    (opened.is_borrowed ? lender_ : memory_) = std::move(files.at(2));
  }

  Result<Interpreter> open() override {
    const Variables variables{from_start(variables_)};
    if (const std::string choice = lower_case(variables.find(kStacksVariable).value_or(""));
        choice == "off" || choice == "0" || choice == "no" || choice == "false")
      return fail(Fault::kRefused, "the job has turned them off with {}", kStacksVariable);
    if (auto borrowed = take_loan(); !borrowed) return borrowed.error();
    auto reader = PythonReader::open(*this, from_start(maps_));
    if (!reader) return reader.error();
    reader_ = std::move(*reader);
    maps_ = {};
    variables_ = {};
    const auto number = [&](std::string_view name) { return to_number<int>(variables.find(name).value_or("")); };
    const auto of_mpi = number("OMPI_COMM_WORLD_RANK");
    return Interpreter{reader_.get(), number("RANK"), of_mpi ? of_mpi : number("SLURM_PROCID")};
  }

  std::string children() override { return std::string{children_.read().value_or("")}; }

 private:
  std::size_t read(std::uint64_t address, std::span<std::byte> into) override {
    const ssize_t length = ::pread(memory_.get(), into.data(), into.size(), static_cast<off_t>(address));
    return length < 0 ? 0 : static_cast<std::size_t>(length);
  }

  static std::string from_start(const UniqueFd& file) {
    constexpr std::size_t kLongest = 16UL << 20U;
    ::lseek(file.get(), 0, SEEK_SET);
    return read_rest(file, kLongest).value_or("");
  }

  Result<> take_loan() {
    if (memory_) return {};
    auto loan = receive_message(lender_.get(), 1);
    if (!loan && errno == EAGAIN) return fail(Fault::kStarting, "`gpuyard run` has not opened it yet");
    if (!loan || loan->descriptors.empty()) return Error{Fault::kForbidden, std::string{kYamaProblem}};
    memory_ = std::move(loan->descriptors.front());
    lender_ = {};
    return {};
  }

  UniqueFd maps_;
  UniqueFd variables_;
  UniqueFd memory_;
  UniqueFd lender_;
  KeptFile children_;
  std::unique_ptr<PythonReader> reader_;
};

}  // namespace

std::unique_ptr<Subject> subject_of(const OpenedProcess& opened, std::vector<UniqueFd> files) {
  return std::make_unique<OpenedSubject>(opened, std::move(files));
}

}  // namespace gpuyard
