"""How the commands read their arguments and report failure."""

import csv
import errno
import io
import re
import sys
from collections.abc import Callable
from typing import Any

import click

from hatbox.errors import HatboxError

_KEYWORD = re.compile(r"\b(allow_estimate|log|discrete|domain|columns|decimal|encoding)=(?=(.?))(?:True)?")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Command(click.Command):
    """Takes formulas that begin with a minus sign, and turns each refusal into one message."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        sys.stdin = sys.stdin or io.TextIOWrapper(io.BytesIO())  # the shell may have closed it
        flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        # A leading space means nothing in a formula, and keeps "-x^2" from being read as a row of options.
        formulas = [arg[:1] == "-" and arg[1:2] not in "-" and not _is_short_option(arg, flags) for arg in args]
        return super().parse_args(ctx, [" " * formula + arg for formula, arg in zip(formulas, args, strict=True)])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HatboxError as error:
            raise click.ClickException(_in_shell_terms(str(error))) from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly when the reader has gone
                raise
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}.") from error


def _is_short_option(arg: str, flags: set[str]) -> bool:
    """A flag alone or with its value attached, as in ``-n10``, but not ``-n^2`` or ``-hypot(x, y)``."""
    flag, value = arg[:2], arg[2:]
    attached = not re.search(r"[*^(]", value) if flag == "-o" else value[:1].isdecimal()
    return flag in flags and (not value or attached)


def _in_shell_terms(message: str) -> str:
    """Spell the library's keywords as options."""
    message = _KEYWORD.sub(lambda found: "--" + found[1].replace("_", "-") + " " * (found[2] == "'"), message)
    return message.replace("Pass M,", "Pass -M,")


class Number(click.ParamType):  # type: ignore[type-arg]  # older releases of click take no argument
    """A constant formula, such as ``-inf`` or ``2*pi``. Whole numbers stay exact."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from hatbox.tracing.formula import parse_number

        if not isinstance(value, str):
            return value
        try:
            return int(value) if value.strip().removeprefix("-").isdecimal() else parse_number(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class Count(Number):
    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        from hatbox.engine.request import whole

        try:
            return whole(super().convert(value, param, ctx), "It")
        except HatboxError as error:
            self.fail(str(error), param, ctx)


class Names(click.ParamType):  # type: ignore[type-arg]
    """Columns, by name or by position from 1, with commas between them."""

    name = "x,y"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str | int]:
        (names,) = csv.reader([" ".join(value.splitlines())], skipinitialspace=True)
        if "0" in names:
            self.fail("Positions count from 1.", param, ctx)
        return [int(name) - 1 if name.isdecimal() and len(name) < 10 else name for name in names]


def count(default: int) -> Decorator:
    return click.option("-n", type=Count(), default=default, show_default=True, help="How many draws; 1e6 will do.")


seed = click.option("--seed", type=click.IntRange(min=0), metavar="INTEGER", help="Makes the draws repeatable.")
