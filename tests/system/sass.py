"""Follows secrets through compiled GPU code, and finds what depends on them.

All that a kernel loads counts as secret, apart from the pointers in `Launch::keys` and registers
that it spilled. The check kernel reads public tables, so there only the signatures count.
"""

import re
from dataclasses import dataclass

SECRET, FROM_KEYS, FROM_SIGNATURES = 1, 2, 4
PARAMETERS_AT = {"sm_7": 0x160, "sm_8": 0x160, "sm_9": 0x210, "sm_1": 0x380}
LOADS = {"LD", "LDG", "LDL", "LDS", "LDSM", "LDC", "LDCU"}
STORES = {"ST", "STG", "STL", "STS"}
JUMPS = {"BRA", "CALL", "EXIT"}
DIVIDES = {"MUFU", "I2F"}
WITHOUT_RESULT = {"BAR", "BMOV", "BSSY", "BSYNC", "FENCE", "MEMBAR", "NOP", "WARPGROUP", "WARPSYNC"}
TWO_RESULTS = {"ISETP", "UISETP", "PLOP3", "UPLOP3", "SHFL"}
COMPUTES = TWO_RESULTS | DIVIDES | {"IGMMA", "IMMA", "VOTE", "CS2R", "R2UR", "S2R", "S2UR"}
COMPUTES |= {"F2I", "HFMA2", "IADD", "IADD3", "IMAD", "LEA", "LOP3", "MOV", "PRMT", "SEL", "SHF"}
COMPUTES |= {"VIADD", "UIADD3", "UIMAD", "ULDC", "ULEA", "ULOP3", "UMOV", "USEL", "USHF"}


def registers(operand, width=1):
    found = re.findall(r"\b(U?[RP])(\d+)(\.64)?", operand)
    return [
        f"{bank}{int(number) + i}"
        for bank, number, pair in found
        for i in range(1 if "P" in bank else 2 if pair else width)
    ]


@dataclass
class Instruction:
    text: str

    def __post_init__(self):
        self.guard, opcode, operands = re.fullmatch(r"(@\S+ |)(\S+) ?(.*)", self.text).groups()
        self.name, *self.suffixes = opcode.split(".")
        self.operands = operands.split(", ")
        self.address = next((each for each in self.operands if "[" in each), "")
        assert self.name in LOADS | STORES | JUMPS | WITHOUT_RESULT | COMPUTES, (
            f"unknown: {self.text}"
        )

    def width(self):
        """Of the result, or of what is stored, in registers."""
        if self.name == "IGMMA":
            return int(self.suffixes[0].split("x")[1]) // 2
        if self.name in ("IMMA", "LDSM") or "128" in self.suffixes:
            return 4
        return 2 if self.name == "CS2R" or {"64", "WIDE"} & set(self.suffixes) else 1

    def results(self):
        """How many of the operands are written."""
        if (
            self.name in TWO_RESULTS
            or self.name == "VOTE"
            or re.fullmatch(r"U?P\w", self.operands[0])
        ):
            return 2
        count = 1
        while count < len(self.operands) and re.fullmatch(r"U?P\w", self.operands[count]):
            count += 1
        return count

    def stack_slots(self):
        slot = re.fullmatch(r"\[R1(?:\+(0x\w+))?\]", self.address)
        return slot and [int(slot[1] or "0", 16) + 4 * i for i in range(self.width())]

    def target(self):
        return int(self.operands[-1], 16) // 16


class Kernel:
    def __init__(self, architecture, name, code):
        self.name, self.code = f"{architecture} {name}", [Instruction(text) for text in code]
        self.parameters = PARAMETERS_AT[architecture[:4]]
        self.is_check = "CheckKernel" in name
        self.findings = {}

    def label(self, state, operand, width=1):
        """`state` maps registers, and offsets in the stack, to the labels of what they hold."""
        label = 0
        for register in registers(operand, width):
            label |= state.get(register, 0)
        if constant := re.search(r"c\[0x0\]\[(0x\w+)\]", operand):
            label |= {0: FROM_KEYS, 4: FROM_SIGNATURES}.get(
                (int(constant[1], 16) - self.parameters) // 8, 0
            )
        return label

    def loaded(self, state, each, address):
        if each.name.startswith("LDC"):
            return [address] * each.width()
        if slots := each.stack_slots():
            return [state.get(slot, SECRET) for slot in slots]
        is_public = not address & FROM_SIGNATURES if self.is_check else address == FROM_KEYS
        return [0 if is_public and each.name in ("LD", "LDG") else SECRET] * each.width()

    def computed(self, state, each):
        if each.name in ("IMMA", "IGMMA"):
            return [SECRET] * each.width()
        sources, label = each.operands[each.results() :], 0
        if each.name == "PRMT" and sources[1:] == ["0x7610", each.operands[0]]:
            sources = sources[:1]  # How ptxas moves 16 bits: the stale upper half is masked later.
        for position, source in enumerate(sources):
            adds_pair = (
                each.name.endswith("IMAD") and position == 2 and {"WIDE", "HI"} & set(each.suffixes)
            )
            label |= self.label(state, source, 2 if adds_pair or "64" in each.suffixes else 1)
        return [label] * each.width()

    def effect(self, state, index):
        """Notes a finding, and gives the places that the instruction writes, with their labels."""
        each = self.code[index]
        guard = self.label(state, each.guard)
        address = self.label(
            state, each.address, 2 if "SYS" in each.suffixes and ".U32" not in each.address else 1
        )
        written, steering = [], guard
        if each.name in JUMPS:
            steering |= self.label(state, " ".join(each.operands))
        elif each.name in STORES:
            steering |= address
            values = [state.get(name, 0) for name in registers(each.operands[1], each.width())]
            written = zip(each.stack_slots() or [], values or [0] * 4, strict=False)
        elif each.name not in WITHOUT_RESULT:
            labels = (
                self.loaded(state, each, address)
                if each.name in LOADS
                else self.computed(state, each)
            )
            steering = guard | address if each.name in LOADS else labels[0] * (each.name in DIVIDES)
            for operand in each.operands[: each.results()]:
                written += zip(registers(operand, each.width()), labels, strict=False)
        if steering & SECRET:
            self.findings[index] = each.text
        return [(place, label | guard) for place, label in written]

    def step(self, state, guarded, index):
        """`guarded` has, for each guard such as "@!P0 ", what has been written where it holds."""
        guard = self.code[index].guard
        opposite = guard.replace("!", "") if "!" in guard else guard.replace("@", "@!")
        own = guarded.setdefault(guard, {}) if guard else {}
        for place, label in self.effect(state | own if own else state, index):
            otherwise = guarded.get(opposite, {}).get(place, state.get(place, 0)) if guard else 0
            state[place] = label | otherwise
            for other, known in guarded.items():
                if other.strip("@! ") == place:
                    known.clear()
                elif other != opposite:
                    known.pop(place, None)
            own[place] = label

    def leaks(self):
        """The branches, memory accesses and divisions that depend on a secret."""
        targets = {each.target() for each in self.code if each.name in ("BRA", "CALL")}
        entries, pending = {}, [(0, {})]
        while pending:
            (index, state), guarded = pending.pop(), {}
            while True:
                if index in targets:
                    known = entries.get(index)
                    state = entries[index] = merge(known, state)
                    if state == known:
                        break
                    state, guarded = dict(state), {}
                self.step(state, guarded, index)
                each = self.code[index]
                if each.name in ("BRA", "CALL"):
                    pending.append((each.target(), dict(state)))
                if each.name in JUMPS and not each.guard and len(each.operands) == 1:
                    break
                index += 1
        return [text for _, text in sorted(self.findings.items())]


def merge(first, second):
    if first is None:
        return second
    return {place: first.get(place, 0) | second.get(place, 0) for place in first | second}


def kernels(listing):
    """Reads the output of `cuobjdump --dump-sass`."""
    for part in listing.split("\narch = ")[1:]:
        for function in part.split("Function : ")[1:]:
            if "RunKernel" in (name := function.split()[0]):
                code = re.findall(r"^ +/\*[0-9a-f]+\*/ +(.*?) *;", function, re.MULTILINE)
                yield Kernel(part.split()[0], name, code)
