"""The commands. Each imports what it needs when it runs, so that help is quick."""

import contextlib
import math
import sys
from pathlib import Path

import click

from hatbox.cli import options
from hatbox.cli.problems import Problem, takes_problem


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
    n: int,
    seed: int | None,
    output: Path | None,
    kind: str | None,
    dtype: str | None,
    workers: int | None,
) -> None:
    """Draw from a density.

    DENSITY is a formula or file.py:function, and need not be normalised.

    \b
    Examples:
      hatbox sample "x*(1-x)^4" --domain 0 1 -n 1e6 --seed 1 -o x.npy
      hatbox sample "-x^2/2" --log --domain -inf inf -n 5
      hatbox sample "k^-2.5" --discrete --domain 1 inf
      hatbox sample "exp(-x^2-y^2+x*y)" --domain -inf inf --domain 0 inf -o xy.csv
      hatbox sample model.py:posterior --log --domain 0 inf
    """
    from hatbox.cli import output as files

    path = None if output == Path("-") else output
    kind = kind or files.format_of(path)
    with contextlib.redirect_stdout(sys.stderr):  # whatever the user's file prints is no draw
        sampler = problem.sampler()
    like = sampler.sample(0, dtype=dtype)
    batches = sampler.batches(n, rng=seed, dtype=dtype, workers=workers)
    size = n * math.prod(like.shape[1:]) * (like.itemsize if kind == "npy" else 2)
    with files.opened(path, size) as stream, contextlib.redirect_stdout(sys.stderr):
        if kind == "npy":
            files.write_npy(stream, like, n, batches)
        else:
            files.write_text(stream, "\t" if kind == "tsv" else ",", batches)
