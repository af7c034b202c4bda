"""The grammar of formulas. Text becomes a list of steps for a stack machine, and is never given to `eval`."""

import re
from typing import NamedTuple, NoReturn

from hatbox.errors import HatboxError

MAX_LENGTH = 20_000
MAX_NESTING = 100

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*(?:\.[^\W\d]\w*)*)"
    r"|(?P<symbol>\*\*|//|[<>=!]=|&&|\|\||[-+*/%^<>&|~(),])"
    r"|(?P<other>\S)"
)
_SYNONYMS = {"**": "^", "&": "and", "&&": "and", "|": "or", "||": "or", "~": "not"}
_KEYWORDS = "if", "else", "and", "or", "not"
_COMPARISONS = "<", "<=", ">", ">=", "==", "!="
_CHOICE, _NOT, _COMPARISON, _SIGN = 1, 4, 5, 8
_PRECEDENCE = {"if": _CHOICE, "or": 2, "and": 3, "+": 6, "-": 6, "*": 7, "/": 7, "//": 7, "%": 7, "^": 9}
_PRECEDENCE |= dict.fromkeys(_COMPARISONS, _COMPARISON)
_HINTS = {
    "=": "write == to compare, and give only the right-hand side of a definition",
    "!": "write factorial(k)",
    "\N{MINUS SIGN}": "write - for minus",
    **dict.fromkeys("\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}", "write * to multiply"),
    **dict.fromkeys("[]{}", "only round brackets group, and coordinates are named x0, x1, ..."),
    "\\": "write plain text such as exp(-x^2/2), not LaTeX",
}


class Token(NamedTuple):
    kind: str
    text: str
    position: int


class Step(NamedTuple):
    """Push a "number" or a "name", or replace the top `arity` values by an "operator" or "call" of them."""

    kind: str
    text: str
    position: int
    arity: int = 0


def complain(text: str, position: int, problem: str) -> NoReturn:
    start = max(position - 40, 0)
    excerpt = "".join(each if each.isprintable() else " " for each in text[start : position + 40])
    raise HatboxError(f"in the formula, {problem}\n    {excerpt}\n    {' ' * (position - start)}^")


def parse(text: str) -> list[Step]:
    if len(text) > MAX_LENGTH:
        raise HatboxError(f"the formula has {len(text)} characters, and the limit is {MAX_LENGTH}; pass a function")
    return _Parser(text).parse()


class _Parser:
    """Precedence climbing. The precedence is Python's, except that ^ is a power and & | ~ are and, or, not."""

    def __init__(self, text: str) -> None:
        self._text = text
        tokens = [self._token(match) for match in _TOKEN.finditer(text)]
        self._pending = [Token("end", "", len(text.rstrip())), *reversed(tokens)]
        self._previous = self._pending[0]
        self._steps: list[Step] = []

    def parse(self) -> list[Step]:
        self._expression(0, 0)
        self._expect("")
        return self._steps

    def _token(self, match: re.Match[str]) -> Token:
        kind, text = match.lastgroup or "", match.group()
        if kind == "other":
            hint = _HINTS.get(text, "use numbers, names, + - * / ^, comparisons and round brackets")
            complain(self._text, match.start(), f"{text!r} has no meaning; {hint}")
        return Token("symbol" if text in _KEYWORDS else kind, _SYNONYMS.get(text, text), match.start())

    def _take(self) -> Token:
        self._previous = self._pending.pop()
        return self._previous

    def _accept(self, text: str) -> bool:
        return self._pending[-1].text == text and bool(self._take())

    def _expect(self, text: str) -> None:
        token, before = self._pending[-1], self._previous.text
        if self._accept(text):
            return
        if token.kind in ("number", "name") or token.text == "(":
            problem = f"an operator is missing; to multiply, write {before}*{token.text}"
        else:
            problem = f"{text!r} is missing" if text else f"{token.text!r} is out of place"
        complain(self._text, token.position, problem)

    def _emit(self, token: Token, arity: int, text: str | None = None) -> None:
        self._steps.append(Step("operator", text or token.text, token.position, arity))

    def _expression(self, floor: int, depth: int) -> None:
        """Parse as far as operators bind more tightly than `floor`."""
        if depth > MAX_NESTING:
            complain(self._text, self._pending[-1].position, f"the nesting is deeper than the limit of {MAX_NESTING}")
        self._operand(depth + 1)
        while (precedence := _PRECEDENCE.get(self._pending[-1].text, 0)) > floor:
            if precedence == _COMPARISON:
                self._comparisons(depth + 1)
            elif (token := self._take()).text == "if":
                self._expression(_CHOICE, depth + 1)
                self._expect("else")
                self._expression(0, depth + 1)
                self._emit(token, 3)
            else:
                self._expression(_SIGN if token.text == "^" else precedence, depth + 1)
                self._emit(token, 2)

    def _comparisons(self, depth: int) -> None:
        """A chain such as 0 < x <= 1 is one step, whose text lists the comparisons."""
        tokens = []
        while self._pending[-1].text in _COMPARISONS:
            tokens.append(self._take())
            self._expression(_COMPARISON, depth)
        self._steps.append(Step("chain", " ".join(each.text for each in tokens), tokens[0].position, len(tokens) + 1))

    def _operand(self, depth: int) -> None:
        token = self._take()
        if token.text in ("-", "+", "not"):
            self._expression(_NOT if token.text == "not" else _SIGN, depth)
            self._emit(token, 1, f"unary {token.text}")
        elif token.text == "(":
            self._expression(0, depth)
            self._expect(")")
        elif token.kind == "name" and self._accept("("):
            arity = 0
            while not arity or self._accept(","):
                self._expression(0, depth)
                arity += 1
            self._expect(")")
            self._steps.append(Step("call", token.text, token.position, arity))
        elif token.kind in ("number", "name"):
            self._steps.append(Step(*token))
        else:
            hint = "; write abs(x) for |x|" if token.text == "or" else ""
            complain(self._text, token.position, f"a number, a name or '(' is missing{hint}")
