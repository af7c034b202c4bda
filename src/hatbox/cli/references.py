"""What the text for a density or a proposal stands for. Only a file that the user names is ever run."""

import difflib
import functools
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from hatbox.errors import HatboxError
from hatbox.tracing.formula import parse_number

_IN_FILE = re.compile(r"(?P<path>.+\.py)(?::(?P<name>[\w.]*))?")
_SCIPY = re.compile(r"(?:scipy\.)?stats\.")
_CALL = re.compile(rf"(?:{_SCIPY.pattern})?(?P<name>\w+) *(?:\((?P<arguments>.*)\))?")
_TABLE = re.compile(r".+\.(csv|tsv|txt|dat)", re.IGNORECASE)


def load_density(text: str) -> Any:
    """An object in a file, or a distribution such as ``stats.t(3)``. Any other text is a formula, and is kept."""
    if match := _IN_FILE.fullmatch(stripped := text.strip()):
        return _named_in(Path(match["path"]), match["name"] or "")
    if _TABLE.fullmatch(stripped):
        raise HatboxError(f"{stripped} is no formula. If it is a table, give it as --table {stripped}.")
    return _scipy_law(stripped) if _SCIPY.match(stripped) else text


def load_proposal(text: str) -> Any:
    """An object in a file, or a distribution of `scipy.stats` such as ``t(3, scale=2)``."""
    return load_density(text) if _IN_FILE.fullmatch(text.strip()) else _scipy_law(text.strip())


def _scipy_law(text: str) -> Any:
    from scipy import stats

    laws = {name: law for name, law in vars(stats).items() if isinstance(law, stats.rv_continuous | stats.rv_discrete)}
    if not (call := _CALL.fullmatch(text)) or call["name"] not in laws:
        guess = difflib.get_close_matches(_SCIPY.sub("", text).partition("(")[0].lower(), laws, n=1) or ["norm"]
        raise HatboxError(
            f"The distribution {text!r} is unknown. Name one of the classic, lower-case ones of scipy.stats, such as "
            f"{guess[0]}(...), or give file.py:name."
        )
    pairs = [each.rpartition("=") for each in (call["arguments"] or "").split(",") if each.strip()]
    positional = [parse_number(value) for name, _, value in pairs if not name]
    named = {name.strip(): parse_number(value) for name, _, value in pairs if name}
    law = laws[call["name"]]
    try:
        return law(*positional, **named)
    except TypeError:
        wanted = [law.shapes] * bool(law.shapes) + ["loc"] + ["scale"] * isinstance(law, stats.rv_continuous)
        raise HatboxError(f"The distribution {text!r} has the wrong arguments. It takes {', '.join(wanted)}.") from None


def _named_in(path: Path, name: str) -> Any:
    first, *attributes = name.split(".")
    if not first:
        raise HatboxError(f"Say which function of {path} is the density, as in {path}:density.")
    names = _run(path)
    try:
        return functools.reduce(getattr, attributes, names[first])
    except (KeyError, AttributeError):
        defined = [each for each, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        hint = f"It defines {', '.join(defined[:10])}." if defined else "Check the name."
        raise HatboxError(f"{path} has no {name!r}. {hint}") from None


@functools.cache
def _run(path: Path) -> dict[str, Any]:
    """Run a file as an import would. It finds its neighbours, as a script does."""
    if not path.is_file():
        raise HatboxError(f"There is no file {path}. Check the path.")
    sys.path.insert(0, str(path.resolve().parent))
    try:
        return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise HatboxError(f"Running {path} raises {type(error).__name__}: {error}. Mend the file.") from error
