#include "node/wall/filter_program.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstddef>

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr int kNvidiaMajor = 195;
constexpr int kEveryCard = 256;  // In a key, in place of a minor.
constexpr unsigned kMinorShift = 32;
// The packages are built with the headers of Linux 4.18, which lack these two.
constexpr int kCreateLink = 28;
constexpr std::uint32_t kMappable = 1U << 10U;

constexpr std::string_view kNeedsNewerKernel = "it needs Linux 5.8 or later, with CONFIG_CGROUP_BPF";

/// R0 takes results, R1 to R5 arguments, and R6 to R9 outlast a call. R10 points at the stack.
enum class Register : std::uint8_t { kR0, kR1, kR2, kR3, kR4, kR5, kR6, kR7, kR8, kR9, kR10 };

class Assembler {
 public:
  void calculate(int operation, Register target, std::int32_t value) {
    add(BPF_ALU64 | operation, target, {}, 0, value);
  }
  void calculate(int operation, Register target, Register source) {
    add(BPF_ALU64 | operation | BPF_X, target, source);
  }
  void copy_low_half(Register target, Register source) { add(BPF_ALU | BPF_MOV | BPF_X, target, source); }
  void load(int size, Register target, Register base, std::size_t offset) {
    add(BPF_LDX | BPF_MEM | size, target, base, static_cast<int>(offset));
  }
  void load_constant(Register target, std::uint64_t value) { add_wide(target, {}, value); }
  void load_map(Register target, int map) { add_wide(target, Register{BPF_PSEUDO_MAP_FD}, static_cast<unsigned>(map)); }
  void push(Register source, int depth) { add(BPF_STX | BPF_MEM | BPF_DW, Register::kR10, source, -depth); }
  void pop(Register target, int depth) { add(BPF_LDX | BPF_MEM | BPF_DW, target, Register::kR10, -depth); }
  void call(int helper) { add(BPF_JMP | BPF_CALL, {}, {}, 0, helper); }

  // A condition that fails falls through to the exit, so the verifier never has many branches open at once.
  void admit_unless(int test, Register left, std::int32_t right) {
    add(BPF_JMP | test, left, {}, 2, right);
    finish(true);
  }
  void admit_unless(int test, Register left, Register right) {
    add(BPF_JMP | test | BPF_X, left, right, 2);
    finish(true);
  }
  void go_back_unless_zero(Register counter, std::size_t place) {
    add(BPF_JMP | BPF_JNE, counter, {}, static_cast<int>(place) - static_cast<int>(code.size()) - 1);
  }
  void finish(bool admits) {
    calculate(BPF_MOV, Register::kR0, admits ? 1 : 0);
    add(BPF_JMP | BPF_EXIT, {}, {});
  }

  std::vector<bpf_insn> code;

 private:
  void add(int opcode, Register target, Register source, int offset = 0, std::int32_t value = 0) {
    constexpr unsigned kFourBits = 15;
    bpf_insn instruction{
        .code = static_cast<std::uint8_t>(opcode), .off = static_cast<std::int16_t>(offset), .imm = value};
    instruction.dst_reg = raw(target) & kFourBits;
    instruction.src_reg = raw(source) & kFourBits;
    code.push_back(instruction);
  }
  void add_wide(Register target, Register kind, std::uint64_t value) {
    add(BPF_LD | BPF_DW, target, kind, 0, static_cast<std::int32_t>(value));
    add(0, {}, {}, 0, static_cast<std::int32_t>(value >> 32U));
  }
};

constexpr Register kMinor = Register::kR6;
constexpr Register kUser = Register::kR7;
constexpr Register kProcess = Register::kR8;
constexpr Register kCgroup = Register::kR9;

/// Leaves the minor in its register.
void admit_other_devices(Assembler& program) {
  using enum Register;
  program.load(BPF_W, kR2, kR1, offsetof(bpf_cgroup_dev_ctx, major));
  program.admit_unless(BPF_JEQ, kR2, kNvidiaMajor);
  // The kind of device is in its low half, and what is wanted of it in the high one.
  program.load(BPF_W, kR2, kR1, offsetof(bpf_cgroup_dev_ctx, access_type));
  program.admit_unless(BPF_JSET, kR2, BPF_DEVCG_DEV_CHAR);
  program.admit_unless(BPF_JSET, kR2, (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE) << 16U);
  program.load(BPF_W, kMinor, kR1, offsetof(bpf_cgroup_dev_ctx, minor));
  program.admit_unless(BPF_JLT, kMinor, kFirstControlMinor);
}

/// Root passes whatever the table says. The uid is the machine's, also inside a user namespace.
void identify_process(Assembler& program, bool knows_processes) {
  using enum Register;
  program.call(BPF_FUNC_get_current_uid_gid);
  program.copy_low_half(kUser, kR0);
  program.admit_unless(BPF_JNE, kUser, 0);
  program.call(BPF_FUNC_get_current_cgroup_id);
  program.copy_low_half(kCgroup, kR0);
  program.calculate(BPF_MOV, kProcess, 0);
  if (!knows_processes) return;
  program.call(BPF_FUNC_get_current_pid_tgid);
  program.calculate(BPF_MOV, kProcess, kR0);
  program.calculate(BPF_RSH, kProcess, 32);
}

/// Leaves the table's address in R0.
void admit_to_open_cards(Assembler& program, int table) {
  using enum Register;
  constexpr int kTimeDepth = 8;
  constexpr int kIndexDepth = 16;
  program.call(BPF_FUNC_ktime_get_ns);
  program.push(kR0, kTimeDepth);
  program.calculate(BPF_MOV, kR0, 0);
  program.push(kR0, kIndexDepth);
  program.load_map(kR1, table);
  program.calculate(BPF_MOV, kR2, kR10);
  program.calculate(BPF_ADD, kR2, -kIndexDepth);
  program.call(BPF_FUNC_map_lookup_elem);
  program.admit_unless(BPF_JNE, kR0, 0);
  program.pop(kR1, kTimeDepth);
  program.load(BPF_DW, kR2, kR0, offsetof(FilterTable, holds_until));
  program.admit_unless(BPF_JLT, kR1, kR2);
  program.calculate(BPF_MOV, kR1, kR0);
  program.calculate(BPF_ADD, kR1, kMinor);
  program.load(BPF_B, kR1, kR1, offsetof(FilterTable, shut));
  program.admit_unless(BPF_JNE, kR1, 0);
}

void admit_by_pass(Assembler& program) {
  using enum Register;
  using By = WallPass::By;
  const auto add_to_key = [&](Register id, By by, std::optional<int> minor) {
    program.load_constant(kR1, filter_key(by, minor, 0));
    program.calculate(BPF_OR, id, kR1);
  };
  // The minor's register becomes the key of the user on this card.
  program.calculate(BPF_LSH, kMinor, kMinorShift);
  program.calculate(BPF_OR, kProcess, kMinor);
  program.calculate(BPF_OR, kCgroup, kMinor);
  program.calculate(BPF_OR, kMinor, kUser);
  add_to_key(kMinor, By::kUser, 0);
  add_to_key(kUser, By::kUser, std::nullopt);
  add_to_key(kProcess, By::kProcess, 0);
  add_to_key(kCgroup, By::kCgroup, 0);

  program.calculate(BPF_MOV, kR5, FilterTable::kMostPasses);
  const std::size_t next_slot = program.code.size();
  program.load(BPF_DW, kR1, kR0, offsetof(FilterTable, slots) + offsetof(FilterTable::Slot, first));
  program.load(BPF_DW, kR2, kR0, offsetof(FilterTable, slots) + offsetof(FilterTable::Slot, count));
  for (const Register key : {kMinor, kUser, kProcess, kCgroup}) {
    program.calculate(BPF_MOV, kR3, key);
    program.calculate(BPF_SUB, kR3, kR1);
    program.admit_unless(BPF_JGE, kR3, kR2);
  }
  program.calculate(BPF_ADD, kR0, sizeof(FilterTable::Slot));
  program.calculate(BPF_SUB, kR5, 1);
  program.go_back_unless_zero(kR5, next_slot);
}

template <class Attributes>
UniqueFd call_bpf(int command, Attributes& attributes) {
  return UniqueFd{static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes))};
}

/// The kernel wants every byte that a command does not use to be zero.
bpf_attr no_attributes() {
  bpf_attr attributes;
  std::fill_n(reinterpret_cast<char*>(&attributes), sizeof attributes, 0);
  return attributes;
}

UniqueFd create_table() {
  bpf_attr map = no_attributes();
  map.map_type = BPF_MAP_TYPE_ARRAY;
  map.key_size = sizeof(std::uint32_t);
  map.value_size = sizeof(FilterTable);
  map.max_entries = 1;
  map.map_flags = kMappable;
  std::string_view{"gpuyard_wall"}.copy(map.map_name, BPF_OBJ_NAME_LEN - 1);
  return call_bpf(BPF_MAP_CREATE, map);
}

UniqueFd load_program(int table, bool knows_processes) {
  Assembler program;
  admit_other_devices(program);
  identify_process(program, knows_processes);
  admit_to_open_cards(program, table);
  admit_by_pass(program);
  program.finish(false);

  bpf_attr load = no_attributes();
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insn_cnt = static_cast<std::uint32_t>(program.code.size());
  load.insns = reinterpret_cast<std::uintptr_t>(program.code.data());
  load.license = reinterpret_cast<std::uintptr_t>("MIT");
  std::string_view{"gpuyard_wall"}.copy(load.prog_name, BPF_OBJ_NAME_LEN - 1);
  return call_bpf(BPF_PROG_LOAD, load);
}

/// Other filters on the cgroup and beneath it apply as well, and none of them can widen this one.
UniqueFd link_to_cgroup(const UniqueFd& program, const UniqueFd& cgroup) {
  struct {
    int program;
    int cgroup;
    std::uint32_t attach_type;
    std::uint32_t flags;
  } link{program.get(), cgroup.get(), BPF_CGROUP_DEVICE, 0};
  return call_bpf(kCreateLink, link);
}

Error kernel_refusal(std::string_view what) {
  const int number = errno;
  const std::string_view remedy =
      number == EPERM ? "run the daemon as root and outside a container; under systemd, from the unit that comes with "
                        "gpuyard, after `systemctl daemon-reload`"
                      : kNeedsNewerKernel;
  return fail(Fault::kUnavailable, "the kernel does not {} ({}): {}", what, errno_text(number), remedy);
}

/// A hybrid host has the v2 tree in a folder beneath the usual place.
std::optional<std::string> v2_folder_at(const std::string& path) {
  for (const std::string& folder : {path, path + "/unified"}) {
    if (struct statfs found{}; ::statfs(folder.c_str(), &found) == 0 && found.f_type == CGROUP2_SUPER_MAGIC)
      return folder;
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t filter_key(WallPass::By by, std::optional<int> minor, std::uint32_t id) {
  constexpr unsigned kKindShift = 48;
  return static_cast<std::uint64_t>(raw(by) + 1) << kKindShift |
         static_cast<std::uint64_t>(minor.value_or(kEveryCard)) << kMinorShift | id;
}

Result<std::string> cgroup_v2_root() {
  if (auto root = v2_folder_at("/sys/fs/cgroup")) return std::move(*root);
  return fail(Fault::kUnavailable, "this machine has no cgroup v2: boot it with systemd.unified_cgroup_hierarchy=1");
}

Result<LoadedFilter> load_filter(const std::optional<std::string>& cgroup) {
  const auto root = cgroup_v2_root();
  if (!cgroup && !root) return root.error();
  const auto path = cgroup ? v2_folder_at(*cgroup) : *root;
  if (!path) {
    return fail(Fault::kInvalid, "[wall] cgroup {} is not a folder of cgroup v2: name one, or leave the key out",
                quote(cgroup.value_or("")));
  }
  const UniqueFd folder = open_file(*path, O_RDONLY | O_DIRECTORY);
  if (!folder) return fail_errno("cannot open {}", printable(*path));

  LoadedFilter filter{.table = create_table(), .cgroup = *path, .knows_processes = true};
  if (!filter.table) return kernel_refusal("make the filter's map");
  UniqueFd program = load_program(filter.table.get(), true);
  if (!program) {
    filter.knows_processes = false;
    program = load_program(filter.table.get(), false);
  }
  if (!program) return kernel_refusal("take the filter");
  filter.link = link_to_cgroup(program, folder);
  if (!filter.link) return kernel_refusal("attach the filter to " + printable(*path));
  return filter;
}

}  // namespace gpuyard
