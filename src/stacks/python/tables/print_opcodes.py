"""Prints the table of opcodes.cpp for the Python that runs it."""

import dis
import opcode
import re
import sys

# The first pattern that matches an instruction's name gives its action, and how many values it pushes.
RULES = [
    ("EXTENDED_ARG", "kExtend", 0),
    ("PUSH_NULL", "kNull", 1),
    ("LOAD_(GLOBAL|ATTR|NAME)", "kName", 1),
    ("LOAD_METHOD", "kMethod", 2),
    ("LOAD_SUPER_ATTR", "kSuper", 1),
    ("SWAP", "kSwap", 0),
    ("CALL(_KW|_METHOD|_FUNCTION.*)?", "kCall", 1),
    ("PRECALL", "kPrepareCall", 0),
    ("POP_JUMP_BACKWARD_.*", "kPlain", 0),
    ("POP_JUMP_.*|JUMP_IF_NOT_EXC_MATCH", "kBranch", 0),
    ("JUMP_IF_.*_OR_POP", "kBranchOrPop", 0),
    ("FOR_ITER", "kLoop", 1),
    ("JUMP_(FORWARD|ABSOLUTE)", "kJump", 0),
    ("JUMP_BACKWARD.*", "kJumpBack", 0),
    ("RETURN_(VALUE|CONST)|RAISE_VARARGS|RERAISE", "kLeave", 0),
    ("YIELD_VALUE", "kYield", 1),
    ("LOAD_FAST.*_LOAD_FAST.*", "kPlain", 2),
    ("LOAD_(CONST|FAST.*|DEREF|CLOSURE|SMALL_INT)|STORE_FAST_LOAD_FAST|COPY|DUP_TOP", "kPlain", 1),
    ("(UNARY|BINARY|INPLACE|FORMAT)_.*|(COMPARE|IS|CONTAINS)_OP|TO_BOOL|CONVERT_VALUE|GET_ITER", "kPlain", 1),
    ("BUILD_.*|LIST_TO_TUPLE|CALL_INTRINSIC_1|MAKE_FUNCTION|SET_FUNCTION_ATTRIBUTE", "kPlain", 1),
    ("STORE_(FAST.*|NAME|GLOBAL|DEREF)|POP_(TOP|ITER)|END_FOR|NOP|NOT_TAKEN|KW_NAMES", "kPlain", 0),
    ("LIST_(APPEND|EXTEND)|SET_(ADD|UPDATE)|MAP_ADD|DICT_(MERGE|UPDATE)", "kPlain", 0),
    (".*", "kOther", 0),
]
# These stand in the place of another instruction, whose length they do not tell.
HIDING = {"CACHE", "RESERVED", "ENTER_EXECUTOR", "INSTRUMENTED_LINE", "INSTRUMENTED_INSTRUCTION"}
NUMBERS = getattr(dis, "_all_opmap", opcode.opmap)


def effect(name, argument):
    number = opcode.opmap[name]
    return dis.stack_effect(number, argument if number >= opcode.HAVE_ARGUMENT else None, jump=False)


def caches(name):
    entries = getattr(opcode, "_inline_cache_entries", {})
    return entries.get(name, 0) if isinstance(entries, dict) else entries[opcode.opmap[name]]


def describe(name):
    action, pushes = next(rule[1:] for rule in RULES if re.fullmatch(rule[0], name))
    pops, per_argument = pushes - effect(name, 0), effect(name, 0) - effect(name, 1)
    if action == "kName" and per_argument:
        action = "kNameOrMethod"
    if name == "PRECALL" or (name == "CALL" and "PRECALL" in opcode.opmap):
        pops, per_argument = 2, 1  # `dis` divides the call's effect between the two.
    is_linear = all(effect(name, n) == pushes - pops - n * per_argument for n in range(8))
    if name == "BUILD_SLICE":
        pops, per_argument = 0, 1  # Its argument is 2 or 3.
    elif name in ("MAKE_FUNCTION", "FORMAT_VALUE", "BUILD_INTERPOLATION") and not is_linear:
        action, pops, per_argument = "kPlainIfNoFlags", pushes - effect(name, 0), 0
    if action in ("kOther", "kLeave", "kJumpBack"):
        pops = per_argument = 0
    is_absolute = "true" if opcode.opmap[name] in opcode.hasjabs else "false"
    return f"{action}, {pops}, {max(per_argument, 0)}, {pushes}, {caches(name)}, {is_absolute}"


rows = {}
for name, number in opcode.opmap.items():
    if number < 256 and name not in HIDING and not name.startswith("INSTRUMENTED_"):
        forms = [name, f"INSTRUMENTED_{name}", *getattr(opcode, "_specializations", {}).get(name, [])]
        rows.setdefault(describe(name), []).extend(NUMBERS[form] for form in forms if form in NUMBERS)

print(f"constexpr OpcodeTable kOpcodes3_{sys.version_info.minor} = table_of({{")
for description, numbers in sorted(rows.items()):
    print(f"    {{{{{description}}}, {{{', '.join(map(str, sorted(numbers)))}}}}},")
print("});\n")
