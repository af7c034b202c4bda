"""The commands. Each imports what it needs when it runs, so that help is quick."""

import contextlib
import math
import time
from pathlib import Path
from typing import BinaryIO, TextIO

import click

import hatbox
from hatbox.cli import options
from hatbox.cli.problems import Problem, takes_problem
from hatbox.errors import HatboxError

_MISFIT = 3  # the exit status of a failed audit; click has 1 for a refusal and 2 for wrong usage
_PICTURES = "png", "svg", "pdf", "eps", "jpg", "jpeg"


class _Group(click.Group):
    command_class = options.Command


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="hatbox")
def main() -> None:
    """Exact, independent draws from a density, under an envelope that is proven rather than guessed.

    \b
    Example:
      hatbox sample "x*(1-x)^4" --domain 0 1 -n 1e6 --seed 1 -o x.npy
    """


@main.command()
@takes_problem
@options.count(10)
@options.seed
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path),
    help="A .npy, .csv or .tsv file. By default, draws go to standard output, one on each line.",
)
@click.option("--format", "kind", type=click.Choice(["npy", "csv", "tsv"]), help="Overrides the file's suffix.")
@click.option("--dtype", type=click.Choice(["float64", "float32"]), help="The precision of continuous draws.")
@click.option("--workers", type=click.IntRange(min=1), metavar="INTEGER", help="The most threads to use.")
def sample(
    problem: Problem,
    stdout: TextIO,
    n: int,
    seed: int | None,
    output: Path | None,
    kind: str | None,
    dtype: str | None,
    workers: int | None,
) -> None:
    """Draw from a density.

    DENSITY is a formula, file.py:function or stats.name(...), and need not be normalised.

    \b
    Examples:
      hatbox sample "x*(1-x)^4" --domain 0 1 -n 1e6 --seed 1 -o x.npy
      hatbox sample "-x^2/2" --log --domain -inf inf -n 5
      hatbox sample "k^-2.5" --discrete --domain 1 inf
      hatbox sample "exp(-x^2-y^2+x*y)" --domain -inf inf --domain 0 inf -o xy.csv
      hatbox sample model.py:posterior --log --domain 0 inf
      hatbox sample "30*x*(1-x)^4" --proposal uniform -M 2.5
      hatbox sample --table lamp.csv --columns nm,power -n 1e5 -o photons.npy
    """
    from hatbox.cli import output as files

    path = None if output == Path("-") else output
    kind = kind or files.format_of(path)
    sampler = problem.sampler()
    like = sampler.sample(0, dtype=dtype)
    batches = sampler.batches(n, rng=seed, dtype=dtype, workers=workers)
    size = n * math.prod(like.shape[1:]) * (like.itemsize if kind == "npy" else 2)
    with files.opened(path, size) if path else contextlib.nullcontext(stdout.buffer) as stream:
        if kind == "npy":
            files.write_npy(stream, like, n, batches)
        else:
            files.write_text(stream, "\t" if kind == "tsv" else ",", batches)
        stream.flush()


@main.command()
@takes_problem
@options.count(100_000)
@options.seed
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(problem: Problem, stdout: TextIO, n: int, seed: int | None, as_json: bool) -> None:
    """Report the guarantee, acceptance, normalising constant and times.

    \b
    Examples:
      hatbox inspect "x^3/expm1(x)" --domain 0 inf
      hatbox inspect "30*x*(1-x)^4" --proposal "beta(1, 2)" --json
    """
    from hatbox.cli import report

    began = time.perf_counter()
    sampler = problem.sampler()
    seconds = time.perf_counter() - began
    click.echo((report.as_json if as_json else report.as_text)(sampler, sampler.measure(n, seed), seconds), stdout)


@main.command()
@takes_problem
@options.count(20_000)
@options.seed
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="A .png, .svg or .pdf file.",
)
def plot(problem: Problem, _: TextIO, n: int, seed: int | None, output: Path) -> None:
    """Picture the density, its envelope and some draws.

    In several dimensions it is a corner plot. It needs Matplotlib.

    \b
    Example:
      hatbox plot "sin(x)^2*exp(-x/5)" --domain 0 inf -o waves.png
    """
    from hatbox.cli.output import opened
    from hatbox.plotting.canvas import pyplot

    if (kind := output.suffix[1:].lower()) not in _PICTURES:
        raise HatboxError(f"{output} names no format of picture. End it in .png, .svg or .pdf.")
    pyplot().switch_backend("agg")
    axes = problem.sampler().plot(n=n, rng=seed or 0)
    figure = (axes.flat[0] if hasattr(axes, "flat") else axes).figure
    with opened(output) as stream:
        figure.savefig(stream, format=kind, dpi=150)
    pyplot().close(figure)


@main.command()
@takes_problem
@options.count(100_000)
@options.seed
def compare(problem: Problem, stdout: TextIO, n: int, seed: int | None) -> None:
    """Run every method on one density, side by side.

    \b
    Example:
      hatbox compare "x*(1-x)^4" --domain 0 1 --proposal "beta(1, 2)"
    """
    table = hatbox.compare(**problem.arguments(), proposal=problem.law(), M=problem.bound, n=n, rng=seed)
    click.echo(table, stdout)


@main.command()
@click.argument("draws", type=click.File("rb"))
@takes_problem
@click.option("--draw-columns", type=options.Names(), help="The columns of DRAWS, by name or by position from 1.")
@click.option("--resolution", type=options.Number(), help="The step to which the draws were rounded.")
def check(
    problem: Problem, stdout: TextIO, draws: BinaryIO, draw_columns: list[str | int] | None, resolution: float | None
) -> None:
    """Audit a file of draws against a density.

    DRAWS is a .npy array, text with a draw on each line, or - for standard input. The exit status is 3 if they do not
    fit, as happens to right draws once in a thousand times at most.

    \b
    Examples:
      hatbox check x.npy "x*(1-x)^4" --domain 0 1
      hatbox check waits.csv "stats.gamma(2, scale=3)" --draw-columns seconds
      ./generator | hatbox check - --table lamp.csv
    """
    from hatbox.cli.inputs import read_draws

    if draws is problem.table:
        raise click.UsageError("Only one of DRAWS and --table can come from standard input.")
    sampler = problem.sampler()
    values = read_draws(draws, sampler.sample(0).shape[1:], draw_columns, problem.decimal, problem.encoding)
    fit = hatbox.goodness_of_fit(values, sampler, resolution=resolution)
    click.echo(fit, stdout)
    if not fit:
        raise click.exceptions.Exit(_MISFIT)
