"""Complex numbers as pairs of nodes, and NumPy's element-wise functions of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hatbox.graph import operations as op
from hatbox.graph.logic import FALSE, TRUE, disjunction, negation
from hatbox.graph.nodes import CONSTANT, Node, constant
from hatbox.tracing.symbolic import reals


@dataclass(frozen=True, slots=True)
class Complex:
    real: Node
    imag: Node
    #: The modulus, where it is known in a form that bounds more tightly than the parts do, as for exp(ix).
    size: Node | None = None

    def map(self, function: Callable[[Node], Node]) -> "Complex":
        return Complex(function(self.real), function(self.imag), self.size and function(self.size))

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag, self.size)

    def __sub__(self, other: "Complex") -> "Complex":
        return self + -other

    def __mul__(self, other: "Complex") -> "Complex":
        if self.real is other.real and self.imag is -other.imag:
            return Complex(self.norm(), FALSE)
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real, abs(self) * abs(other))

    def __truediv__(self, other: "Complex") -> "Complex":
        top, bottom = (self, other.real) if other.imag is FALSE else (self * other.conjugate(), other.norm())
        return Complex(top.real / bottom, top.imag / bottom, abs(self) / abs(other))

    def __pow__(self, other: "Complex") -> "Complex":
        n = other.real.payload if other.imag is FALSE and other.real.op is CONSTANT and other.real.rows == 1 else None
        if n is None or not (n.is_integer() and abs(n) <= 16):
            return exp(other * log(self))
        result = ONE
        for _ in range(int(abs(n))):
            result *= self
        return result if n >= 0 else ONE / result

    def __abs__(self) -> Node:
        if self.real is FALSE or self.imag is FALSE:
            return abs(self.real + self.imag)
        return self.size or reals.hypot(self.real, self.imag)

    def norm(self) -> Node:
        return square(abs(self))

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag, self.size)

    def angle(self) -> Node:
        return reals.arctan2(self.imag, self.real)


Element: TypeAlias = Node | Complex
ONE, UNIT = Complex(TRUE, FALSE), Complex(FALSE, TRUE)


def as_complex(z: Element) -> Complex:
    return z if isinstance(z, Complex) else Complex(z, FALSE)


def square(x: Node, depth: int = 8) -> Node:
    """Square a real number. In a modulus this undoes the roots, whose slope is infinite at zero."""
    if not _holds_modulus(x, depth):
        return (x.args[0] if x.op is op.absolute else x) ** 2
    return x.args[0] if x.op is op.power else x.op(*[square(arg, depth - 1) for arg in x.args])


def _holds_modulus(x: Node, depth: int) -> bool:
    if x.op is op.power:
        return bool(x.payload == 0.5) and _is_sum_of_squares(x.args[0])
    return depth > 0 and x.op in (op.multiply, op.divide) and any(_holds_modulus(arg, depth - 1) for arg in x.args)


def _is_sum_of_squares(x: Node) -> bool:
    return x.op is op.add and all(
        (term.op is op.power and term.payload == 2) or (term.op is CONSTANT and np.all(term.payload >= 0))
        for term in x.args
    )


def polar(size: Node, angle: Node) -> Complex:
    return Complex(size * op.cos(angle), size * op.sin(angle), abs(size))


def exp(z: Complex) -> Complex:
    return polar(op.exp(z.real), z.imag)


def log(z: Complex) -> Complex:
    return Complex(op.log(z.norm()) / 2, z.angle())


def sqrt(z: Complex) -> Complex:
    real, imag = (op.maximum((abs(z) + part) / 2, 0.0) ** 0.5 for part in (z.real, -z.real))
    if z.imag is FALSE:
        real, imag = (op.maximum(part, 0.0) ** 0.5 for part in (z.real, -z.real))
    return Complex(real, op.where(op.positive(-z.imag), -imag, imag), abs(z) ** 0.5)


def sin(z: Complex) -> Complex:
    return Complex(op.sin(z.real) * op.cosh(z.imag), op.cos(z.real) * op.sinh(z.imag))


def cos(z: Complex) -> Complex:
    return Complex(op.cos(z.real) * op.cosh(z.imag), -op.sin(z.real) * op.sinh(z.imag))


def arcsin(z: Complex) -> Complex:
    # The conjugates put a real z on the side of the cut that NumPy takes.
    minus, plus = sqrt(ONE - z.conjugate()).conjugate(), sqrt(ONE + z)
    return Complex(reals.arctan2(z.real, (minus * plus).real), op.arcsinh((minus.conjugate() * plus).imag))


def equal(a: Complex, b: Complex) -> Node:
    return op.both(reals.equal(a.real, b.real), reals.equal(a.imag, b.imag))


def choose(condition: Node, a: Element, b: Element) -> Element:
    if isinstance(a, Node) and isinstance(b, Node):
        return op.where(condition, a, b)
    a, b = as_complex(a), as_complex(b)
    return Complex(op.where(condition, a.real, b.real), op.where(condition, a.imag, b.imag))


FUNCTIONS: dict[np.ufunc, Callable[..., Element]] = {
    np.add: Complex.__add__,
    np.subtract: Complex.__sub__,
    np.multiply: Complex.__mul__,
    np.divide: Complex.__truediv__,
    np.power: Complex.__pow__,
    np.negative: Complex.__neg__,
    np.absolute: Complex.__abs__,
    np.conjugate: Complex.conjugate,
    np.positive: as_complex,
    np.square: lambda z: z * z,
    np.reciprocal: lambda z: ONE / z,
    np.sqrt: sqrt,
    np.exp: exp,
    np.expm1: lambda z: exp(z) - ONE,
    np.log: log,
    np.log10: lambda z: log(z).map(lambda part: part / math.log(10)),
    np.sin: sin,
    np.cos: cos,
    np.tan: lambda z: sin(z) / cos(z),
    np.arcsin: arcsin,
    np.arccos: lambda z: as_complex(constant(math.pi / 2)) - arcsin(z),
    np.sinh: lambda z: -UNIT * sin(UNIT * z),
    np.cosh: lambda z: cos(UNIT * z),
    np.tanh: lambda z: -UNIT * sin(UNIT * z) / cos(UNIT * z),
    np.equal: equal,
    np.not_equal: lambda a, b: negation(equal(a, b)),
    np.isnan: lambda z: disjunction(reals.is_nan(z.real), reals.is_nan(z.imag)),
    np.isfinite: lambda z: op.both(reals.is_finite(z.real), reals.is_finite(z.imag)),
}
