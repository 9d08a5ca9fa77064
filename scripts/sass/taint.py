"""Follows secrets along every path through a kernel, and finds what they steer.

Whatever a kernel loads is secret, from any kind of memory, with three exceptions: the pointers in
`Launch::keys`, a public value that ptxas spilled, and what a check kernel reads from a key's image,
which for it is the public tables. A check kernel may also store a verdict or not.
"""

import functools
import heapq
import operator
from collections.abc import Iterable

from .instruction import ANY_CONSTANT, Instruction, Kind, Place, SassError
from .listing import Kernel

# A label is a set of these bits. The last four say which pointer a value was made from.
SECRET, SECRET_UPPER_HALF, KEYS, IMAGE, VERDICTS, OTHER = (1 << bit for bit in range(6))
HIDDEN = SECRET | SECRET_UPPER_HALF

# The pointers of `struct Launch` in cuda/layout.h, in order.
LAUNCH = (KEYS, OTHER, OTHER, OTHER, OTHER, VERDICTS, OTHER)
CHECK_BODIES = ("CheckKernel", "TensorCheck")

State = dict[Place, int]  # A place that is missing is public.


def label_of(state: State, places: Iterable[Place]) -> int:
    label = 0
    for place in places:
        label |= state.get(place, 0)
    return label


def computed(state: State, each: Instruction) -> int:
    """ptxas keeps 16-bit numbers in registers whose upper halves hold whatever was there."""
    if each.name == "PRMT" and each.operands[2] == "0x7610":  # Lower of one, upper of the other.
        lower, upper = (state.get(each.operands[i], 0) for i in (1, 3))
        return lower & ~SECRET_UPPER_HALF | (SECRET_UPPER_HALF if upper & HIDDEN else upper)
    label = label_of(state, each.sources)
    if not label & SECRET_UPPER_HALF:
        return label
    lower = label & ~SECRET_UPPER_HALF
    if each.name == "PRMT" and each.operands[2:] in (("0x7710", "RZ"), ("0x9910", "RZ")):
        return lower
    if each.name == "LOP3" and each.operands[-4:-1] == ("0xffff", "RZ", "0xc0"):
        return lower
    carries_only_upward = each.name in ("IADD3", "IMAD", "LOP3", "MOV", "VIADD")
    if carries_only_upward and len(each.results) == 1 and "HI" not in each.suffixes:
        return label
    return lower | SECRET


class Tracer:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.is_check = kernel.body in CHECK_BODIES
        self.findings: dict[int, str] = {}
        self.verdict_stores: dict[int, bool] = {}  # For each store so far, whether it is one.

    def loaded(self, state: State, index: int) -> list[int]:
        each = self.kernel.code[index]
        if index in self.kernel.spills:
            return [state.get(f"spill {offset}", 0) for offset in each.stack_offsets()]
        origin = label_of(state, each.address) if each.name in ("LD", "LDG") else OTHER
        if origin == KEYS:
            return [IMAGE] * each.width
        return [0 if self.is_check and origin == IMAGE else SECRET] * each.width

    def written(self, state: State, index: int) -> list[tuple[Place, int]]:
        each = self.kernel.code[index]
        if each.kind is Kind.STORE and index in self.kernel.spills:
            labels = [state.get(place, 0) for place in each.sources] + [0] * each.width
            return [(f"spill {at}", labels[i]) for i, at in enumerate(each.stack_offsets())]
        if each.kind is Kind.LOAD:
            labels = self.loaded(state, index)
        elif each.kind is Kind.TENSOR:
            labels = [SECRET]
        elif each.kind is Kind.CONSTANT and not each.address and each.sources:
            labels = [state.get(place, 0) for place in each.sources]
        elif each.name == "R2P":  # It writes only some of the predicates.
            labels = [label_of(state, each.sources + each.results)]
        else:
            labels = [computed(state, each)]
        if len(labels) != len(each.results):
            labels = [functools.reduce(operator.or_, labels)] * len(each.results)
        return list(zip(each.results, labels, strict=True))

    def inspect(self, state: State, index: int) -> None:
        each = self.kernel.code[index]
        address = label_of(state, each.address)
        if each.kind is Kind.STORE:
            is_verdict = each.name in ("ST", "STG") and address == VERDICTS
            self.verdict_stores[index] = is_verdict and self.verdict_stores.get(index, True)
        if address & HIDDEN:
            self.findings[index] = "an address"
        elif each.kind is Kind.DIVIDE and label_of(state, each.sources) & HIDDEN:
            self.findings[index] = "a division"
        elif each.kind in (Kind.JUMP, Kind.SYNC):
            if label_of(state, each.guards + each.sources) & HIDDEN:
                self.findings[index] = "a branch"
        elif each.kind is not Kind.COMPUTE and label_of(state, each.guards) & HIDDEN:
            self.findings.setdefault(index, "a guard")

    def step(self, state: State, guarded: dict[str, State], index: int) -> None:
        """`guarded` has, for each guard such as "!P0", what was written where that holds."""
        each = self.kernel.code[index]
        own = guarded.setdefault(each.guard, {}) if each.guard else {}
        view = state | own if own else state
        if each.kind is not Kind.COMPUTE or each.address:
            self.inspect(view, index)
        written = self.written(view, index)
        choice = label_of(state, each.guards)
        opposite = each.guard[1:] if each.guard.startswith("!") else f"!{each.guard}"
        for place, label in written:
            if each.guard or each.guards:
                own[place] = label
                label |= choice | guarded.get(opposite, {}).get(place, state.get(place, 0))
            state[place] = label
        for place, _ in written if guarded else ():
            for guard, known in list(guarded.items()):
                if guard.lstrip("!") == place:
                    del guarded[guard]
                elif guard not in (each.guard, opposite):
                    known.pop(place, None)

    def trace(self) -> None:
        """Goes on from each instruction that a jump leads to, until nothing new reaches any."""
        code = self.kernel.code
        words = range(2 * len(LAUNCH))
        launch: State = {self.kernel.launch_at + 4 * i: LAUNCH[i // 2] for i in words}
        entries = {0: launch | {ANY_CONSTANT: KEYS | VERDICTS | OTHER}}
        targets = {each.target for each in code}
        pending = [0]

        def arrive(index: int, state: State) -> None:
            known = entries.get(index, {})
            merged = known | {place: label | known.get(place, 0) for place, label in state.items()}
            entries[index] = merged
            if merged != known and index not in pending:
                heapq.heappush(pending, index)

        while pending:
            start = heapq.heappop(pending)
            state = dict(entries[start])
            guarded: dict[str, State] = {}
            for index in range(start, len(code)):
                if index != start and index in targets:
                    arrive(index, state)
                    break
                self.step(state, guarded, index)
                if (target := code[index].target) is not None:
                    arrive(target, state)
                if not code[index].falls_through:
                    break
            else:
                raise SassError("a path leads out of the kernel")

    def only_decides_verdicts(self, index: int) -> bool:
        """Whether all that the instruction does, or jumps over, is to compute and store those."""
        code = self.kernel.code
        end = index + 1
        if code[index].kind is Kind.JUMP:
            last = (i for i in range(index, len(code)) if not code[i].falls_through)
            end = code[index].target or next(last) + 1
        span = range(index, end)

        def is_harmless(i: int) -> bool:
            if code[i].kind is Kind.JUMP:
                return code[i].target is None or i < (code[i].target or 0) <= end
            if code[i].kind in (Kind.LOAD, Kind.STORE):
                return self.verdict_stores.get(i, False) or i in self.kernel.spills
            return code[i].kind is not Kind.TENSOR and code[i].name != "BAR"

        if code[index].kind is Kind.CONSTANT:
            return code[index].sources[:1] == (self.kernel.launch_at + 8 * LAUNCH.index(VERDICTS),)
        return any(self.verdict_stores.get(i) for i in span) and all(map(is_harmless, span))


def leaks(kernel: Kernel) -> dict[int, str]:
    """What a secret reaches, such as "a branch", by the index of the instruction."""
    tracer = Tracer(kernel)
    tracer.trace()
    return {
        index: what
        for index, what in sorted(tracer.findings.items())
        if not (tracer.is_check and what != "an address" and tracer.only_decides_verdicts(index))
    }
