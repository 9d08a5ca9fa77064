"""Finds the squaring and the multiplication in a tensor power kernel."""

from dataclasses import dataclass

from .instruction import Kind, SassError
from .listing import Kernel


@dataclass(frozen=True)
class Body:
    """One trip round a loop, without the loops inside it."""

    indices: frozenset[int]
    tensor: int
    spills: int

    def __str__(self) -> str:
        return f"{len(self.indices):4} instructions, {self.tensor:3} tensor, {self.spills:2} spills"


def tensor_loops(kernel: Kernel) -> list[frozenset[int]]:
    ends = {
        each.target: index
        for index, each in enumerate(kernel.code)
        if each.target is not None and each.target < index
    }
    loops = [frozenset(range(start, end + 1)) for start, end in ends.items()]
    return [loop for loop in loops if measure(kernel, loop).tensor]


def measure(kernel: Kernel, indices: frozenset[int]) -> Body:
    tensor = sum(kernel.code[index].kind is Kind.TENSOR for index in indices)
    return Body(indices, tensor, len(indices & kernel.spills))


def squaring_and_multiplication(kernel: Kernel) -> tuple[Body, Body]:
    """The window loop of `Exponentiate` holds a loop of squarings, and multiplies once itself.

    Other loops multiply too, to convert the input and to fill the table, but hold no such loop.
    """
    loops = tensor_loops(kernel)
    nests = [(inner, outer) for outer in loops for inner in loops if inner < outer]
    if len(nests) != 1:
        raise SassError(
            f"cannot find the window loop: of {len(loops)} loops with tensor instructions, "
            f"{len(nests)} lie inside another, and exactly one should"
        )
    inner, outer = nests[0]
    squaring, multiplication = measure(kernel, inner), measure(kernel, outer - inner)
    if squaring.tensor != multiplication.tensor:
        raise SassError(
            f"the squaring has {squaring.tensor} tensor instructions and the multiplication "
            f"{multiplication.tensor}, so one of them is not what it seems"
        )
    return squaring, multiplication
