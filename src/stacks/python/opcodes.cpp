#include "stacks/python/opcodes.h"

#include <array>
#include <initializer_list>

#include "stacks/python/layout.h"

namespace gpuyard::python {
namespace {

using enum Action;
using OpcodeTable = std::array<Opcode, 256>;

struct OpcodeGroup {
  Opcode opcode;
  std::initializer_list<std::uint8_t> numbers;
};

constexpr OpcodeTable table_of(std::initializer_list<OpcodeGroup> groups) {
  OpcodeTable table{};
  for (const OpcodeGroup& group : groups) {
    for (const std::uint8_t number : group.numbers) table.at(number) = group.opcode;
  }
  return table;
}

// Printed by tables/print_opcodes.py.

constexpr OpcodeTable kOpcodes3_9 = table_of({
    {{kBranch, 1, 0, 0, 0, true}, {114, 115}},
    {{kBranch, 2, 0, 0, 0, true}, {121}},
    {{kBranchOrPop, 1, 0, 0, 0, true}, {111, 112}},
    {{kCall, 1, 1, 1, 0, false}, {131}},
    {{kCall, 2, 1, 1, 0, false}, {141, 142, 161}},
    {{kExtend, 0, 0, 0, 0, false}, {144}},
    {{kJump, 0, 0, 0, 0, false}, {110}},
    {{kJump, 0, 0, 0, 0, true}, {113}},
    {{kLeave, 0, 0, 0, 0, false}, {48, 83, 130}},
    {{kLoop, 0, 0, 1, 0, false}, {93}},
    {{kMethod, 1, 0, 2, 0, false}, {160}},
    {{kName, 0, 0, 1, 0, false}, {101, 116}},
    {{kName, 1, 0, 1, 0, false}, {106}},
    {{kOther, 0, 0, 0, 0, false}, {2,  3,  5,  6,  49, 50, 51, 52, 54, 60,  61,  69,  70,  71,  72,  73,  74, 84,
                                   85, 87, 89, 91, 92, 94, 95, 96, 98, 108, 109, 122, 126, 138, 143, 148, 154}},
    {{kPlain, 0, 0, 0, 0, false}, {9}},
    {{kPlain, 0, 0, 1, 0, false}, {4, 100, 124, 135, 136}},
    {{kPlain, 0, 1, 1, 0, false}, {102, 103, 104, 133, 157}},
    {{kPlain, 0, 2, 1, 0, false}, {105}},
    {{kPlain, 1, 0, 0, 0, false}, {1, 90, 97, 125, 137, 145, 146, 162, 163, 164, 165}},
    {{kPlain, 1, 0, 1, 0, false}, {10, 11, 12, 15, 68, 82}},
    {{kPlain, 1, 1, 1, 0, false}, {156}},
    {{kPlain, 2, 0, 0, 0, false}, {147}},
    {{kPlain, 2, 0, 1, 0, false}, {16, 17, 19, 20, 22, 23, 24, 25, 26, 27, 28, 29, 55,  56,  57,
                                   59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79, 107, 117, 118}},
    {{kPlainIfNoFlags, 1, 0, 1, 0, false}, {155}},
    {{kPlainIfNoFlags, 2, 0, 1, 0, false}, {132}},
    {{kYield, 1, 0, 1, 0, false}, {86}},
});

constexpr OpcodeTable kOpcodes3_10 = table_of({
    {{kBranch, 1, 0, 0, 0, true}, {114, 115}},
    {{kBranch, 2, 0, 0, 0, true}, {121}},
    {{kBranchOrPop, 1, 0, 0, 0, true}, {111, 112}},
    {{kCall, 1, 1, 1, 0, false}, {131}},
    {{kCall, 2, 1, 1, 0, false}, {141, 142, 161}},
    {{kExtend, 0, 0, 0, 0, false}, {144}},
    {{kJump, 0, 0, 0, 0, false}, {110}},
    {{kJump, 0, 0, 0, 0, true}, {113}},
    {{kLeave, 0, 0, 0, 0, false}, {83, 119, 130}},
    {{kLoop, 0, 0, 1, 0, false}, {93}},
    {{kMethod, 1, 0, 2, 0, false}, {160}},
    {{kName, 0, 0, 1, 0, false}, {101, 116}},
    {{kName, 1, 0, 1, 0, false}, {106}},
    {{kOther, 0, 0, 0, 0, false},
     {2,  3,  5,  6,  30, 31, 32, 33, 34, 49, 50, 51,  52,  54,  60,  61,  69,  70,  71,  72,  73, 74,
      84, 85, 87, 89, 91, 92, 94, 95, 96, 98, 99, 108, 109, 122, 126, 129, 138, 143, 148, 152, 154}},
    {{kPlain, 0, 0, 0, 0, false}, {9}},
    {{kPlain, 0, 0, 1, 0, false}, {4, 100, 124, 135, 136}},
    {{kPlain, 0, 1, 1, 0, false}, {102, 103, 104, 133, 157}},
    {{kPlain, 0, 2, 1, 0, false}, {105}},
    {{kPlain, 1, 0, 0, 0, false}, {1, 90, 97, 125, 137, 145, 146, 162, 163, 164, 165}},
    {{kPlain, 1, 0, 1, 0, false}, {10, 11, 12, 15, 68, 82}},
    {{kPlain, 1, 1, 1, 0, false}, {156}},
    {{kPlain, 2, 0, 0, 0, false}, {147}},
    {{kPlain, 2, 0, 1, 0, false}, {16, 17, 19, 20, 22, 23, 24, 25, 26, 27, 28, 29, 55,  56,  57,
                                   59, 62, 63, 64, 65, 66, 67, 75, 76, 77, 78, 79, 107, 117, 118}},
    {{kPlainIfNoFlags, 1, 0, 1, 0, false}, {155}},
    {{kPlainIfNoFlags, 2, 0, 1, 0, false}, {132}},
    {{kYield, 1, 0, 1, 0, false}, {86}},
});

constexpr OpcodeTable kOpcodes3_11 = table_of({
    {{kBranch, 1, 0, 0, 0, false}, {114, 115, 128, 129}},
    {{kBranchOrPop, 1, 0, 0, 0, false}, {111, 112}},
    {{kCall, 2, 1, 1, 4, false}, {22, 23, 24, 171}},
    {{kCall, 3, 1, 1, 0, false}, {142}},
    {{kExtend, 0, 0, 0, 0, false}, {34, 144}},
    {{kJump, 0, 0, 0, 0, false}, {110}},
    {{kJumpBack, 0, 0, 0, 0, false}, {38, 134, 140}},
    {{kLeave, 0, 0, 0, 0, false}, {83, 119, 130}},
    {{kLoop, 0, 0, 1, 0, false}, {93}},
    {{kMethod, 1, 0, 2, 10, false}, {56, 57, 58, 59, 62, 63, 160}},
    {{kName, 0, 0, 1, 0, false}, {101}},
    {{kName, 1, 0, 1, 4, false}, {39, 40, 41, 42, 43, 106}},
    {{kNameOrMethod, 0, 0, 1, 5, false}, {47, 48, 55, 116}},
    {{kNull, 0, 0, 1, 0, false}, {2}},
    {{kOther, 0, 0, 0, 0, false},
     {30, 31, 32, 33, 35, 36, 37, 49, 50,  51,  52,  53,  54,  61,  69,  70,  71,  74,  75,  84,
      85, 87, 88, 89, 91, 94, 96, 98, 108, 109, 123, 126, 131, 135, 139, 148, 149, 150, 151, 152}},
    {{kOther, 0, 0, 0, 1, false}, {60, 92, 168, 169, 170, 177, 178, 179, 180}},
    {{kOther, 0, 0, 0, 4, false}, {95, 153, 154, 158, 159}},
    {{kPlain, 0, 0, 0, 0, false}, {9, 172}},
    {{kPlain, 0, 0, 1, 0, false}, {44, 45, 46, 100, 120, 124, 136, 137}},
    {{kPlain, 0, 1, 1, 0, false}, {102, 103, 104, 133, 157}},
    {{kPlain, 0, 2, 1, 0, false}, {105}},
    {{kPlain, 1, 0, 0, 0, false}, {1, 90, 97, 125, 138, 145, 146, 161, 162, 163, 164, 165, 167, 173, 174, 175, 176}},
    {{kPlain, 1, 0, 1, 0, false}, {10, 11, 12, 15, 68, 82}},
    {{kPlain, 1, 1, 1, 0, false}, {156}},
    {{kPlain, 2, 0, 0, 0, false}, {147}},
    {{kPlain, 2, 0, 1, 0, false}, {117, 118}},
    {{kPlain, 2, 0, 1, 1, false}, {3, 4, 5, 6, 7, 8, 13, 14, 16, 122}},
    {{kPlain, 2, 0, 1, 2, false}, {26, 27, 28, 29, 107}},
    {{kPlain, 2, 0, 1, 4, false}, {17, 18, 19, 20, 21, 25}},
    {{kPlainIfNoFlags, 1, 0, 1, 0, false}, {132, 155}},
    {{kPrepareCall, 2, 1, 0, 1, false}, {64, 65, 66, 67, 72, 73, 76, 77, 78, 79, 80, 81, 113, 121, 127, 141, 143, 166}},
    {{kSwap, 0, 0, 0, 0, false}, {99}},
    {{kYield, 1, 0, 1, 0, false}, {86}},
});

constexpr OpcodeTable kOpcodes3_12 = table_of({
    {{kBranch, 1, 0, 0, 0, false}, {114, 115, 128, 129, 238, 239, 249, 250}},
    {{kCall, 2, 1, 1, 3, false}, {23, 24, 28, 29, 34, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 56, 171, 241}},
    {{kCall, 3, 1, 1, 0, false}, {142, 244}},
    {{kExtend, 0, 0, 0, 0, false}, {144}},
    {{kJump, 0, 0, 0, 0, false}, {110, 245}},
    {{kJumpBack, 0, 0, 0, 0, false}, {134, 140, 246}},
    {{kLeave, 0, 0, 0, 0, false}, {83, 119, 121, 130, 242, 247}},
    {{kLoop, 0, 0, 1, 1, false}, {62, 63, 64, 65, 93, 248}},
    {{kName, 0, 0, 1, 0, false}, {101}},
    {{kNameOrMethod, 0, 0, 1, 4, false}, {111, 112, 116}},
    {{kNameOrMethod, 1, 0, 1, 9, false}, {70, 72, 73, 76, 77, 78, 79, 80, 81, 82, 106}},
    {{kNull, 0, 0, 1, 0, false}, {2}},
    {{kOther, 0, 0, 0, 0, false},
     {3,  5,  27, 30, 31, 32, 33, 35,  36,  37,  49,  50,  51,  52,  53,  54,  55,  61,  69,  71,  74, 75,
      85, 87, 89, 91, 94, 96, 98, 108, 109, 126, 131, 135, 139, 149, 151, 152, 174, 175, 176, 240, 252}},
    {{kOther, 0, 0, 0, 1, false}, {60, 92, 123, 159, 160, 161, 166, 167, 168}},
    {{kOther, 0, 0, 0, 4, false}, {95, 113, 148, 153}},
    {{kPlain, 0, 0, 0, 0, false}, {9, 172}},
    {{kPlain, 0, 0, 1, 0, false}, {84, 86, 88, 100, 120, 124, 127, 136, 137, 143}},
    {{kPlain, 0, 1, 1, 0, false}, {102, 103, 104, 133, 157}},
    {{kPlain, 0, 2, 1, 0, false}, {105}},
    {{kPlain, 1, 0, 0, 0, false}, {1, 90, 97, 125, 138, 145, 146, 154, 158, 162, 163, 164, 165}},
    {{kPlain, 1, 0, 1, 0, false}, {11, 12, 15, 68, 173}},
    {{kPlain, 1, 1, 1, 0, false}, {156}},
    {{kPlain, 2, 0, 0, 0, false}, {4, 147, 251}},
    {{kPlain, 2, 0, 1, 0, false}, {117, 118}},
    {{kPlain, 2, 0, 1, 1, false}, {6, 7, 8, 10, 13, 14, 16, 18, 19, 20, 21, 22, 25, 57, 58, 59, 107, 122}},
    {{kPlain, 3, 0, 1, 0, false}, {26}},
    {{kPlainIfNoFlags, 1, 0, 1, 0, false}, {132, 155}},
    {{kSuper, 3, 0, 1, 1, false}, {66, 67, 141, 237}},
    {{kSwap, 0, 0, 0, 0, false}, {99}},
    {{kYield, 1, 0, 1, 0, false}, {150, 243}},
});

constexpr OpcodeTable kOpcodes3_13 = table_of({
    {{kBranch, 1, 0, 0, 1, false}, {97, 98, 99, 100, 250, 251, 252, 253}},
    {{kCall, 2, 1, 1, 3, false},
     {53, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181, 244}},
    {{kCall, 3, 1, 1, 0, false}, {54, 57, 245, 246}},
    {{kExtend, 0, 0, 0, 0, false}, {71}},
    {{kJump, 0, 0, 0, 0, false}, {79, 248}},
    {{kJumpBack, 0, 0, 0, 0, false}, {78}},
    {{kJumpBack, 0, 0, 0, 1, false}, {77, 249}},
    {{kLeave, 0, 0, 0, 0, false}, {36, 101, 102, 103, 239, 240}},
    {{kLoop, 0, 0, 1, 1, false}, {72, 187, 188, 189, 190, 243}},
    {{kName, 0, 0, 1, 0, false}, {92}},
    {{kNameOrMethod, 0, 0, 1, 4, false}, {91, 203, 204}},
    {{kNameOrMethod, 1, 0, 1, 9, false}, {82, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202}},
    {{kNull, 0, 0, 1, 0, false}, {34}},
    {{kOther, 0, 0, 0, 0, false},
     {1,  2,  6,  7,  8,  9,  10, 12, 13, 16, 18, 20, 21, 22, 23, 24, 25, 27,  28,  29,  31,  33, 35,
      37, 38, 44, 56, 62, 63, 64, 65, 66, 67, 73, 74, 75, 89, 90, 94, 96, 116, 149, 207, 236, 238}},
    {{kOther, 0, 0, 0, 1, false}, {39, 104, 117, 208, 212, 213, 220, 221, 222}},
    {{kOther, 0, 0, 0, 4, false}, {108, 209, 210, 211}},
    {{kPlain, 0, 0, 0, 0, false}, {30}},
    {{kPlain, 0, 0, 1, 0, false}, {61, 83, 84, 85, 86, 87}},
    {{kPlain, 0, 0, 2, 0, false}, {88}},
    {{kPlain, 0, 1, 1, 0, false}, {47, 49, 50, 51, 52}},
    {{kPlain, 0, 2, 1, 0, false}, {48}},
    {{kPlain, 1, 0, 0, 0, false}, {11, 32, 68, 69, 80, 81, 105, 107, 109, 110, 113, 114, 237}},
    {{kPlain, 1, 0, 1, 0, false}, {14, 19, 26, 41, 42, 43, 55, 60, 111}},
    {{kPlain, 1, 0, 1, 3, false}, {40, 214, 215, 216, 217, 218, 219}},
    {{kPlain, 1, 1, 1, 0, false}, {46}},
    {{kPlain, 2, 0, 0, 0, false}, {95, 112}},
    {{kPlain, 2, 0, 1, 0, false}, {15, 76, 106}},
    {{kPlain, 2, 0, 1, 1, false},
     {3, 5, 45, 58, 59, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 182, 183, 184, 185, 186}},
    {{kPlain, 3, 0, 1, 0, false}, {4}},
    {{kSuper, 3, 0, 1, 1, false}, {93, 205, 206, 242}},
    {{kSwap, 0, 0, 0, 0, false}, {115}},
    {{kYield, 1, 0, 1, 0, false}, {118, 241}},
});

constexpr OpcodeTable kOpcodes3_14 = table_of({
    {{kBranch, 1, 0, 0, 1, false}, {100, 101, 102, 103, 241, 242, 243, 244}},
    {{kCall, 2, 1, 1, 3, false},
     {52, 143, 144, 145, 146, 147, 148, 149, 150, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 250}},
    {{kCall, 3, 1, 1, 3, false}, {55, 151, 152, 153, 251}},
    {{kCall, 4, 0, 1, 0, false}, {4, 252}},
    {{kExtend, 0, 0, 0, 0, false}, {69}},
    {{kJump, 0, 0, 0, 0, false}, {77, 239}},
    {{kJumpBack, 0, 0, 0, 0, false}, {76}},
    {{kJumpBack, 0, 0, 0, 1, false}, {75, 175, 176, 253}},
    {{kLeave, 0, 0, 0, 0, false}, {35, 104, 105, 246}},
    {{kLoop, 0, 0, 1, 1, false}, {70, 171, 172, 173, 174, 237}},
    {{kName, 0, 0, 1, 0, false}, {93}},
    {{kNameOrMethod, 0, 0, 1, 4, false}, {92, 192, 193}},
    {{kNameOrMethod, 1, 0, 1, 9, false}, {80, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188, 189}},
    {{kNull, 0, 0, 1, 0, false}, {33}},
    {{kOther, 0, 0, 0, 0, false},
     {5,  6,  7,  8,  10, 11, 14, 15, 18, 19, 20, 21, 22, 24, 25, 26, 29,  32,  34,  36,  37,  43, 54,
      60, 61, 62, 63, 64, 65, 68, 71, 72, 73, 81, 90, 91, 95, 97, 99, 118, 128, 196, 236, 245, 248}},
    {{kOther, 0, 0, 0, 1, false}, {38, 106, 119, 197, 201, 202, 209, 210, 211}},
    {{kOther, 0, 0, 0, 4, false}, {110, 198, 199, 200}},
    {{kPlain, 0, 0, 0, 0, false}, {27, 28, 240}},
    {{kPlain, 0, 0, 1, 0, false}, {59, 82, 83, 84, 85, 86, 88, 94, 190, 191}},
    {{kPlain, 0, 0, 2, 0, false}, {87, 89}},
    {{kPlain, 0, 1, 1, 0, false}, {46, 48, 49, 50, 51}},
    {{kPlain, 0, 2, 1, 0, false}, {47}},
    {{kPlain, 1, 0, 0, 0, false}, {9, 30, 31, 66, 67, 78, 79, 107, 109, 111, 112, 115, 116, 234, 235}},
    {{kPlain, 1, 0, 1, 0, false}, {12, 16, 23, 40, 41, 42, 53, 58, 113}},
    {{kPlain, 1, 0, 1, 3, false}, {39, 203, 204, 205, 206, 207, 208}},
    {{kPlain, 2, 0, 0, 0, false}, {98, 114}},
    {{kPlain, 2, 0, 1, 0, false}, {2, 13, 74, 108}},
    {{kPlain, 2, 0, 1, 1, false}, {56, 57, 166, 167, 168, 169, 170}},
    {{kPlain, 2, 0, 1, 5, false}, {3, 44, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140, 141, 142}},
    {{kPlain, 3, 0, 1, 0, false}, {1}},
    {{kPlainIfNoFlags, 2, 0, 1, 0, false}, {45}},
    {{kSuper, 3, 0, 1, 1, false}, {96, 194, 195, 249}},
    {{kSwap, 0, 0, 0, 0, false}, {117}},
    {{kYield, 1, 0, 1, 0, false}, {120, 247}},
});

constexpr std::array<const OpcodeTable*, kNewestMinor - kOldestMinor + 1> kOpcodeTables{
    &kOpcodes3_9, &kOpcodes3_10, &kOpcodes3_11, &kOpcodes3_12, &kOpcodes3_13, &kOpcodes3_14};

}  // namespace

const Opcode& opcode_of(int minor, std::uint8_t number) { return kOpcodeTables.at(minor - kOldestMinor)->at(number); }

}  // namespace gpuyard::python
