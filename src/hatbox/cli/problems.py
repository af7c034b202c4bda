"""The options that describe a density, and the sampler that they ask for."""

import functools
import re
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

import hatbox
from hatbox.cli.options import Number
from hatbox.errors import HatboxError

_IN_FILE = re.compile(r"(?P<path>.+\.py)(?::(?P<name>[\w.]*))?")
_OPTIONS = [
    click.argument("density"),
    click.option(
        "--domain",
        nargs=2,
        multiple=True,
        type=Number(),
        metavar="LOW HIGH",
        help="The ends, such as 0 inf or -pi pi. Give it once for each coordinate.",
    ),
    click.option("--log", is_flag=True, help="DENSITY gives the logarithm of the density."),
    click.option("--discrete", is_flag=True, help="Draw the integers of the domain, both ends included."),
    click.option("--allow-estimate", is_flag=True, help="Settle for an estimated envelope if none can be proven."),
]


@dataclass(frozen=True)
class Problem:
    density: str
    domain: tuple[tuple[float, float], ...]
    log: bool
    discrete: bool
    allow_estimate: bool

    def sampler(self) -> Any:
        f = load(self.density)
        domain = self.domain[0] if len(self.domain) == 1 else self.domain or None
        if domain is None and isinstance(f, str):
            raise click.UsageError("Give --domain LOW HIGH, once for each coordinate; the ends may be -inf and inf.")
        return hatbox.Sampler(f, domain, log=self.log, discrete=self.discrete, allow_estimate=self.allow_estimate)


def takes_problem(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a density, gathered into its first argument."""

    @functools.wraps(command)
    def gather(**options: Any) -> None:
        command(Problem(*[options.pop(field.name) for field in fields(Problem)]), **options)

    return functools.reduce(lambda function, option: option(function), _OPTIONS[::-1], gather)


def load(text: str) -> Any:
    """The object that ``file.py:name`` stands for. Any other text is a formula, and is returned as it is."""
    if not (match := _IN_FILE.fullmatch(text.strip())):
        return text
    path, (first, *attributes) = Path(match["path"]), (match["name"] or "").split(".")
    if not first:
        raise HatboxError(f"Say which function of {path} is the density, as in {path}:density.")
    names = _run(path)
    try:
        return functools.reduce(getattr, attributes, names[first])
    except (KeyError, AttributeError):
        defined = [name for name, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        hint = f"It defines {', '.join(defined[:10])}." if defined else "Check the name."
        raise HatboxError(f"{path} has no {match['name']!r}. {hint}") from None


def _run(path: Path) -> dict[str, Any]:
    """Run a file as an import would. It finds its neighbours, as a script does."""
    if not path.is_file():
        raise HatboxError(f"There is no file {path}. Check the path.")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise HatboxError(f"Running {path} raises {type(error).__name__}: {error}. Mend the file.") from error
