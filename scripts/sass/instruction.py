"""What one SASS instruction reads and writes. An opcode that is not listed here is an error."""

import enum
import functools
import re
from dataclasses import dataclass

INSTRUCTION_BYTES = 16


class SassError(Exception):
    """The code cannot be read, so nothing is known of it."""


class Kind(enum.Enum):
    LOAD = "LD LDG LDL LDS LDSM"
    STORE = "ST STG STL STS"
    CONSTANT = "LDC LDCU ULDC"
    TENSOR = "IGMMA IMMA"
    JUMP = "BRA CALL EXIT"
    # These have no result.
    SYNC = "BAR BMOV BSSY BSYNC DEPBAR ENDCOLLECTIVE FENCE MEMBAR NOP WARPGROUP WARPSYNC YIELD"
    # The GPU divides through floating point.
    DIVIDE = "I2F I2FP MUFU UI2F UI2FP"
    COMPUTE = (
        "BREV CS2R CS2UR F2I FLO HFMA2 IABS IADD IADD3 IMAD IMNMX ISETP LEA LOP3 MOV P2R PLOP3 "
        "POPC PRMT R2P R2UR S2R S2UR SEL SGXT SHF SHFL VIADD VIADDMNMX VIMNMX VOTE VOTEU UFLO "
        "UIADD3 UIMAD UISETP ULEA ULOP3 UMOV UPLOP3 UPRMT USEL USGXT USHF UVIMNMX"
    )


KINDS = {name: kind for kind in Kind for name in kind.value.split()}

# A register such as "R4" or "UP0", or the offset of a word among the kernel's constants.
Place = str | int
Places = tuple[Place, ...]

# Any constant, where a register picks it.
ANY_CONSTANT = -1


def places(operand: str, width: int = 1) -> Places:
    """What an operand names, if it is that many words wide."""
    found: list[Place] = []
    for bank, number, pair in re.findall(r"\b(U?[RP])(\d+)(\.64)?", operand):
        count = 1 if "P" in bank else 2 if pair else width
        found += (f"{bank}{int(number) + i}" for i in range(count))
    if operand == "PR":
        found += (f"P{i}" for i in range(7))
    if constant := re.search(r"\bc\[0x0\]\[(.*)\]", operand):
        if fixed := re.fullmatch(r"0x\w+", constant[1]):
            found += (int(fixed[0], 16) // 4 * 4 + 4 * i for i in range(width))
        elif found:
            found.append(ANY_CONSTANT)
    return tuple(found)


def is_predicate(operand: str) -> bool:
    return re.fullmatch(r"U?P[\dT]", operand) is not None


@dataclass(frozen=True)
class Instruction:
    text: str
    guard: str  # Such as "!P0", or empty.
    name: str
    suffixes: tuple[str, ...]
    operands: tuple[str, ...]
    kind: Kind

    @functools.cached_property
    def width(self) -> int:
        """Of the result, or of what is stored, in registers."""
        if self.name == "IGMMA":
            return int(self.suffixes[0].split("x")[1]) // 2
        if self.name == "LDSM":
            return int(self.suffixes[-1]) if self.suffixes[-1] in ("2", "4") else 1
        if self.name in ("CS2R", "CS2UR"):
            return 1 if "32" in self.suffixes else 2
        if self.name == "IMMA" or "128" in self.suffixes:
            return 4
        return 2 if self._has_wide_operands or "WIDE" in self.suffixes else 1

    @functools.cached_property
    def _has_wide_operands(self) -> bool:
        names_both_halves = self.name in ("SHF", "USHF")
        return not names_both_halves and not {"64", "U64", "S64"}.isdisjoint(self.suffixes)

    @functools.cached_property
    def _result_count(self) -> int:
        """How many operands, at the front, are written."""
        if self.kind in (Kind.STORE, Kind.JUMP, Kind.SYNC):
            return 0
        if self.name in ("VOTE", "VOTEU"):
            return len(self.operands) - 1
        if self.name in ("ISETP", "UISETP", "PLOP3", "UPLOP3"):
            return 2
        # One register, with any predicates before and after it.
        flags = [*map(is_predicate, self.operands), False]
        return flags.index(False, flags.index(False) + 1)

    @functools.cached_property
    def results(self) -> Places:
        written = self.operands[: self._result_count]
        return tuple(place for operand in written for place in places(operand, self.width))

    @functools.cached_property
    def sources(self) -> Places:
        """All that is read, apart from the guard and the address of a load or a store."""
        found: list[Place] = []
        for position, operand in enumerate(self.operands[self._result_count :]):
            if self.kind in (Kind.LOAD, Kind.STORE) and "[" in operand:
                continue
            if self.kind in (Kind.STORE, Kind.CONSTANT) or self._has_wide_operands:
                found += places(operand, self.width)
            else:
                is_addend = self.name.endswith("IMAD") and position == 2
                is_pair = is_addend and not {"WIDE", "HI"}.isdisjoint(self.suffixes)
                found += places(operand, 2 if is_pair else 1)
        return tuple(found)

    @functools.cached_property
    def guards(self) -> Places:
        """What decides whether it runs."""
        found = places(self.guard)
        if self.kind in (Kind.LOAD, Kind.STORE):
            found += places(" ".join(each for each in self.operands if re.match("!?U?P", each)))
        return found

    @functools.cached_property
    def address(self) -> Places:
        """What picks the memory, or for a shuffle the lane."""
        if self.name == "SHFL":
            return places(" ".join(self.operands[3:]))
        operand = next((each for each in self.operands if "[" in each), "")
        if self.name == "IGMMA":  # The second of two descriptors. The first matrix is in registers.
            return places(operand, 4)[0 if "[" in self.operands[1] else 2 :]
        if self.kind is Kind.CONSTANT:
            return tuple(place for place in places(operand) if isinstance(place, str))
        if self.name not in ("LD", "LDG", "ST", "STG"):
            return places(operand) if self.kind in (Kind.LOAD, Kind.STORE) else ()
        # A global address has 64 bits, though sm_75 does not say so. A descriptor is no part of it.
        terms = operand.rpartition("[")[2].split("+")
        return tuple(place for term in terms for place in places(term, 1 if "U32" in term else 2))

    @functools.cached_property
    def target(self) -> int | None:
        """The index of the instruction that it may jump to. ptxas uses CALL as a plain jump."""
        if self.name not in ("BRA", "CALL"):
            return None
        if not re.fullmatch(r"0x\w+", self.operands[-1]):
            raise SassError(f"cannot tell where this leads: {self.text}")
        return int(self.operands[-1], 16) // INSTRUCTION_BYTES

    @functools.cached_property
    def falls_through(self) -> bool:
        is_plain = len(self.operands) == (0 if self.name == "EXIT" else 1)
        return self.kind is not Kind.JUMP or bool(self.guard) or not is_plain

    def stack_offsets(self) -> range:
        """Of the words that a spill or a refill moves."""
        slot = re.search(r"\[R1(?:\+(0x\w+))?\]", self.text)
        if not slot:
            raise SassError(f"cannot tell where this spill goes: {self.text}")
        first = int(slot[1] or "0", 16)
        return range(first, first + 4 * self.width, 4)


@functools.cache
def parse(text: str) -> Instruction:
    words = text.replace(".reuse", "").split(" ")
    guard = words.pop(0)[1:] if text.startswith("@") else ""
    name, *suffixes = words[0].split(".")
    if words[1:3] == ["RZ,", "gdesc[URZ],"] and name == "HGMMA":  # It ends a group of wgmma.
        return Instruction(text, guard, name, tuple(suffixes), (), Kind.SYNC)
    if name not in KINDS or "256" in suffixes:
        raise SassError(f"unknown instruction; add it to scripts/sass/instruction.py: {text}")
    operands = tuple(" ".join(words[1:]).split(", ")) if words[1:] else ()
    return Instruction(text, guard, name, tuple(suffixes), operands, KINDS[name])
