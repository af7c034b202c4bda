"""Vectors for kernels. Numba has no vector type, and its loop vectoriser makes Philox half as fast as it can be."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.extending import intrinsic

from hatbox.engine.bits import LANES, SPARE, unit_terms, words_at

INT, WORD, FLOAT = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_SPARE = WORD(int(SPARE))


def _operator(on_words: str, on_floats: str = "", *, reflected: bool = False) -> Callable[["Lanes", Any], "Lanes"]:
    def apply(self: "Lanes", other: Any) -> "Lanes":
        if not isinstance(other, Lanes):
            if not isinstance(other, ir.Value):
                other = FLOAT(other) if isinstance(other, float) else WORD(int(other))
            other = Lanes.repeat(self.builder, other)
        emit = getattr(self.builder, on_floats if self.vector.type.element == FLOAT else on_words)
        return Lanes(self.builder, emit(other.vector, self.vector) if reflected else emit(self.vector, other.vector))

    return apply


class Lanes:
    """LANES uint64 or float64 values in code that is being compiled. Each operator emits one LLVM instruction.

    Calling a step on these, as plain Python, therefore writes its vector form, for whichever processor is at hand.
    """

    __array_ufunc__ = None  # a NumPy scalar on the left defers to the operators here

    __add__, __sub__, __mul__ = _operator("add", "fadd"), _operator("sub", "fsub"), _operator("mul", "fmul")
    __rsub__, __truediv__ = _operator("sub", "fsub", reflected=True), _operator("udiv", "fdiv")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__, __rrshift__ = _operator("shl"), _operator("lshr"), _operator("lshr", reflected=True)

    def __init__(self, builder: ir.IRBuilder, vector: ir.Value) -> None:
        self.builder, self.vector = builder, vector

    @classmethod
    def repeat(cls, builder: ir.IRBuilder, scalar: ir.Value) -> "Lanes":
        """One value in every lane."""
        vector = builder.insert_element(_vector(scalar.type)(ir.Undefined), scalar, INT(0))
        return cls(builder, _shuffle(builder, vector, vector, [0] * LANES))

    @classmethod
    def count(cls, builder: ir.IRBuilder, first: ir.Value) -> "Lanes":
        """Consecutive words."""
        return cls.repeat(builder, first) + cls(builder, _vector(WORD)(list(range(LANES))))

    @classmethod
    def load(cls, builder: ir.IRBuilder, base: ir.Value, row: int) -> "Lanes":
        """One of the vectors that lie end to end from a pointer on."""
        return cls(builder, builder.load(_row(builder, base, row), align=8))

    @classmethod
    def gather(cls, builder: ir.IRBuilder, base: ir.Value, rows: list[ir.Value], columns: int) -> list["Lanes"]:
        """The columns of some rows of a matrix. A load for each row is faster than the hardware's gather."""
        matrix = builder.bitcast(base, ir.VectorType(base.type.pointee, columns).as_pointer())
        parts = [builder.load(builder.gep(matrix, [row]), align=8) for row in rows]
        while len(parts) > 1:
            both = list(range(2 * parts[0].type.count))
            parts = [_shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        picks = [list(range(column, LANES * columns, columns)) for column in range(columns)]
        return [cls(builder, _shuffle(builder, parts[0], parts[0], pick)) for pick in picks]

    def store(self, base: ir.Value, row: int) -> None:
        """The reverse of `load`."""
        self.builder.store(self.vector, _row(self.builder, base, row), align=8)

    def view(self, element: ir.Type) -> "Lanes":
        """The same bits as another type."""
        return Lanes(self.builder, self.builder.bitcast(self.vector, _vector(element)))

    def truncated(self) -> "Lanes":
        """Floats below 2**31 as integers. Few processors have an instruction for larger ones."""
        return Lanes(self.builder, self.builder.sext(self.builder.fptosi(self.vector, _vector(INT)), _vector(WORD)))

    def philox(self, key: ir.Value, attempt: ir.Value, block: ir.Value) -> tuple["Lanes", "Lanes"]:
        """`bits.philox` at these indices."""
        key, attempt, block = (Lanes.repeat(self.builder, each) for each in (key, attempt, block))
        return words_at(key, self, attempt, block)

    def unit(self, taken: ir.Value = _SPARE) -> "Lanes":
        """`bits.unit` of these words."""
        number, offset = unit_terms(self, Lanes.repeat(self.builder, taken))
        return number.view(FLOAT) - offset.view(FLOAT)  # type: ignore[no-any-return]

    def if_below(self, limit: "Lanes", then: "Lanes", otherwise: "Lanes") -> "Lanes":
        """In each lane, ``then if self < limit else otherwise``."""
        below = self.builder.icmp_unsigned("<", self.vector, limit.vector)
        return Lanes(self.builder, self.builder.select(below, then.vector, otherwise.vector))

    def signs(self) -> ir.Value:
        """An integer of LANES bits, of which bit j is the sign of lane j."""
        negative = self.builder.icmp_signed("<", self.view(WORD).vector, _vector(WORD)(None))
        return self.builder.bitcast(negative, ir.IntType(LANES))


def emitted(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Let kernels call a function that writes LLVM code. It gets arrays as pointers to their data, and None as None."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, call: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0], len(call.args[0]))
            for n, kind in enumerate(call.args[0]):
                if isinstance(kind, types.Array):
                    values[n] = context.make_array(kind)(context, builder, values[n]).data
                elif kind == types.none:
                    values[n] = None
            return emit(builder, *values) or context.get_dummy_value()

        def declare(context: Any, *arguments: Any) -> Any:
            return signature(result, types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(declare)

    return decorate


def on_stack(builder: ir.IRBuilder, words: int, element: ir.Type = WORD) -> ir.Value:
    """A pointer to scratch space that starts a cache line. It is not cleared, as Numba's own would be."""
    with builder.goto_entry_block():
        space = builder.alloca(ir.ArrayType(WORD, words))
    space.align = 64
    return builder.bitcast(space, element.as_pointer())


def _vector(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, LANES)


def _row(builder: ir.IRBuilder, base: ir.Value, row: int) -> ir.Value:
    return builder.gep(builder.bitcast(base, _vector(base.type.pointee).as_pointer()), [WORD(row)])


def _shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(INT, len(picks))(picks))
