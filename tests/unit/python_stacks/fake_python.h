#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>

#include "stacks/python/bounded_memory.h"
#include "stacks/python/opcodes.h"
#include "stacks/python/published_offsets.h"

namespace gpuyard::python {

/// One mapping that starts with an ELF file's tables, and that a test fills.
class FakeImage : public ProcessMemory {
 public:
  static constexpr Address kStart = 0x7f00'0000'0000;
  static constexpr std::string_view kMaps = "7f0000000000-7f0000100000 r--p 00000000 08:01 7 /opt/trainer (deleted)\n";

  std::size_t read(std::uint64_t address, std::span<std::byte> into) override {
    ++reads;
    if (before_read) before_read(address);
    if (address - kStart >= bytes.size()) return 0;
    const std::size_t count = std::min(into.size(), bytes.size() - (address - kStart));
    std::copy_n(&bytes[address - kStart], count, into.begin());
    return count;
  }

  Address allocate(std::size_t size) {
    const Address address = kStart + bytes.size();
    bytes.resize(bytes.size() + (size + 15) / 8 * 8);
    return address;
  }

  template <class T = Address>
  void put(Address address, const std::type_identity_t<T>& value) {
    std::memcpy(&bytes.at(address - kStart), &value, sizeof value);
  }

  void put_bytes(Address address, std::string_view content) {
    std::ranges::copy(std::as_bytes(std::span{content}), &bytes.at(address - kStart));
  }

  /// Writes the ELF tables, with one hash bucket and with pointers that are not relocated.
  void export_symbols(const std::map<std::string, Address>& symbols, bool with_gnu_hash) {
    const std::uint32_t count = symbols.size();
    const Address table = allocate((count + 1) * sizeof(Elf64_Sym));
    const Address hashes = allocate(std::size_t{count + 5} * 4);
    put<std::array<std::uint32_t, 5>>(hashes, {1, with_gnu_hash ? 1 : count + 1, with_gnu_hash ? 0U : 1U, 0, 1});
    std::size_t index = 0;
    for (const auto& [name, address] : symbols) {
      const Address text = allocate(name.size());
      put_bytes(text, name);
      const Elf64_Sym symbol{
          .st_name = static_cast<Elf64_Word>(text - kStart), .st_shndx = 1, .st_value = address - kStart};
      put<Elf64_Sym>(table + ++index * sizeof symbol, symbol);
      std::uint32_t hash = 5381;
      for (const char letter : name) hash = hash * 33 + letter;
      if (with_gnu_hash) put<std::uint32_t>(hashes + 16 + index * 4, index == count ? hash | 1U : hash & ~1U);
      if (!with_gnu_hash) put<std::uint32_t>(hashes + 12 + index * 4, index == count ? 0 : index + 1);
    }
    const std::array<Elf64_Dyn, 4> dynamic{
        {{DT_SYMTAB, {table - kStart}}, {DT_STRTAB, {0}}, {with_gnu_hash ? DT_GNU_HASH : DT_HASH, {hashes - kStart}}}};
    const Address entries = allocate(sizeof dynamic);
    put<std::array<Elf64_Dyn, 4>>(entries, dynamic);
    put<Elf64_Ehdr>(kStart, {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB}, .e_phoff = 64, .e_phnum = 2});
    put<std::array<Elf64_Phdr, 2>>(
        kStart + 64,
        {{{.p_type = PT_LOAD}, {.p_type = PT_DYNAMIC, .p_vaddr = entries - kStart, .p_memsz = sizeof dynamic}}});
  }

  std::vector<std::byte> bytes = std::vector<std::byte>(192);
  std::function<void(Address)> before_read;
  int reads = 0;
};

struct FakeCode {
  std::string name;
  std::string callee = "other";
  int line = 10;
  // Unless these are given, the code is `callee()` and a return, all on `line`.
  std::optional<std::string> bytecode;
  std::optional<std::string> line_table;
};

/// A CPython with one thread, as far as the reader looks at it.
class FakePython : public FakeImage {
 public:
  static constexpr std::uint64_t kMainThreadId = 77;

  explicit FakePython(int minor) : layout(*layout_of(minor)), runtime(allocate(1024)), interpreter(allocate(128)) {
    symbols = {{"_PyRuntime", runtime}, {"Py_IsInitialized", runtime}, {"PyCMethod_New", runtime}};
    for (const char* type : {"PyCode_Type", "PyFrame_Type", "PyUnicode_Type", "PyBytes_Type", "PyTuple_Type"})
      symbols[type] = allocate(40);
    put(symbols["PyCode_Type"] + kTypeInstanceSize, layout.code.size);
    if (minor >= 10) symbols["Py_NewRef"] = runtime;
    if (minor >= 11) {
      symbols["Py_Version"] = allocate(8);
      put(symbols["Py_Version"], 0x030000f0 + (minor << 16));
    }
    if (minor >= kFirstToPublish) publish_offsets();
    put(runtime + layout.runtime.main_interpreter, interpreter);
    put(runtime + layout.runtime.main_thread_id, kMainThreadId);
    start_thread(kMainThreadId);
  }

  Result<std::unique_ptr<PythonReader>> open() {
    export_symbols(symbols, layout.minor % 2 == 0);
    return PythonReader::open(*this, kMaps);
  }

  /// Later frames are pushed on this thread.
  Address start_thread(std::uint64_t id) {
    const Address next = std::exchange(thread, allocate(352));
    put(thread + kThreadNext, next);
    put(thread + kThreadInterpreter, interpreter);
    put(thread + layout.thread.id, id);
    if (layout.has_c_frames()) put(thread + layout.thread.frame, thread + kRootCFrame);
    put(interpreter + layout.interpreter.threads, thread);
    top_ = 0;
    return thread;
  }

  Address add_code(const FakeCode& source) {
    const Address code = allocate(layout.code.size + std::max<std::size_t>(source.bytecode.value_or("").size(), 64));
    const std::string bytecode = source.bytecode.value_or(call_and_return());
    put(code + kObjectType, symbols["PyCode_Type"]);
    put<std::int32_t>(code + layout.code.flags, 1);
    put<std::int32_t>(code + layout.code.first_line, source.line);
    put(code + layout.code.file, add_text("train.py"));
    put(code + layout.code.name, add_text(source.name));
    // Whichever form the version has, this puts all instructions on the first line.
    const std::string one_line = layout.has_frame_objects() ? std::string{"\xfe\0", 2} : std::string{"\x87\0\x87\0", 4};
    put(code + layout.code.line_table, add_bytes(source.line_table.value_or(one_line)));
    const Address names = add_object("PyTuple_Type", 1, layout.objects.tuple_items, std::string(8, '\0'));
    put(names + layout.objects.tuple_items, add_text(source.callee));
    put(code + layout.code.names, names);
    if (layout.has_frame_objects()) {
      put(code + layout.code.bytecode, add_bytes(bytecode));
    } else {
      put(code + kObjectLength, bytecode.size() / 2);
      put_bytes(code + layout.code.bytecode, bytecode);
    }
    renumber(code);
    return code;
  }

  /// As Python does for each new code object.
  void renumber(Address code) {
    if (layout.code.serial_number != 0) put<std::uint32_t>(code + layout.code.serial_number, ++serial_number_);
  }

  /// The new frame stands at its call.
  Address push_frame(Address code) {
    if (top_ == 0 && layout.has_entry_frames()) {
      top_ = allocate(layout.frame.size);
      put<std::uint8_t>(top_ + layout.frame.state, 3);
    }
    const Address frame = allocate(layout.frame.size);
    if (layout.has_frame_objects()) put(frame + kObjectType, symbols["PyFrame_Type"]);
    if (top_ == 0 && layout.minor == 11) put<std::uint8_t>(frame + layout.frame.state - 1, 1);
    if (!layout.has_frame_objects() && !has_chunk_) put(thread + layout.thread.stack_chunk, frame);
    has_chunk_ = true;
    put<std::uint8_t>(frame + layout.frame.state, layout.minor == 9 ? 1 : 0);
    put(frame + layout.frame.previous, std::exchange(top_, frame));
    move_frame(frame, code, call_position());
    put(thread + (layout.has_c_frames() ? kRootCFrame + layout.thread.c_frame_link : layout.thread.frame), frame);
    return frame;
  }

  void move_frame(Address frame, Address code, int position) {
    put(frame + layout.frame.code, code);
    if (layout.has_frame_objects()) {
      put<std::int32_t>(frame + layout.frame.instruction, layout.minor == 9 ? position * 2 : position);
    } else {
      put(frame + layout.frame.instruction, code + layout.code.bytecode + std::int64_t{position} * 2);
    }
  }

  Address add_text(std::string_view ascii) {
    const Address text = add_object("PyUnicode_Type", ascii.size(), layout.objects.ascii_text, ascii);
    put<std::uint8_t>(text + kTextState, 0x64);
    return text;
  }

  [[nodiscard]] int call_position() const { return layout.has_frame_objects() ? 1 : 2; }
  [[nodiscard]] int return_position() const { return static_cast<int>(call_and_return().size() / 2) - 1; }

  [[nodiscard]] std::string call_and_return() const {
    std::string code;
    const auto emit = [&](Action action, int pops) {
      for (int number = 0; number < 256; ++number) {
        const Opcode& opcode = opcode_of(layout.minor, number);
        if (opcode.action != action || opcode.pops != pops) continue;
        code += static_cast<char>(number);
        code.append(1 + std::size_t{opcode.caches} * 2, '\0');
        return;
      }
    };
    emit(Action::kNull, 0);
    emit(Action::kName, 0);
    emit(Action::kCall, layout.has_frame_objects() ? 1 : 2);
    emit(Action::kLeave, 0);
    return code;
  }

  Layout layout;
  Address runtime;
  Address interpreter;
  Address thread = 0;
  std::map<std::string, Address> symbols;

 private:
  static constexpr Address kRootCFrame = 320;

  void publish_offsets() {
    put(runtime, kPublishedCookie);
    for (const PublishedOffset& offset : published_offsets(layout)) put(runtime + offset.place(layout), offset.value);
    // Elsewhere than in any release, which only works if the reader goes by the table.
    layout.runtime = {908, 924};
    layout.interpreter.threads = 24;
    put(runtime + kPublishedInterpreters, layout.runtime.main_interpreter - sizeof(Address));
    put(runtime + kPublishedThreads, layout.interpreter.threads);
  }

  Address add_object(const std::string& type, std::size_t length, std::size_t offset, std::string_view content) {
    const Address object = allocate(offset + content.size());
    put(object + kObjectType, symbols[type]);
    put(object + kObjectLength, length);
    put_bytes(object + offset, content);
    return object;
  }

  Address add_bytes(std::string_view content) {
    return add_object("PyBytes_Type", content.size(), kBytesContent, content);
  }

  Address top_ = 0;
  bool has_chunk_ = false;
  std::uint32_t serial_number_ = 0;
};

}  // namespace gpuyard::python
