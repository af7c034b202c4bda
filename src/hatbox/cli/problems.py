"""The options that describe a density, and the sampler that they ask for."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click

import hatbox
from hatbox.cli import options

_OPTIONS = [
    click.argument("density", required=False),
    click.option(
        "--domain",
        nargs=2,
        multiple=True,
        type=options.Number(),
        metavar="LOW HIGH",
        help="The ends, such as 0 inf or -pi pi. Give it once for each coordinate.",
    ),
    click.option("--log", is_flag=True, help="DENSITY gives the logarithm of the density."),
    click.option("--discrete", is_flag=True, help="Use the integers of the domain, both ends included."),
    click.option("--allow-estimate", is_flag=True, help="Settle for an estimated envelope if none can be proven."),
    click.option("--table", type=click.File("rb"), help="A text file of x and y, in place of DENSITY; - for input."),
    click.option("--columns", type=options.Names(), help="The table's columns, by name or by position from 1."),
    click.option("--histogram", is_flag=True, help="The table holds low,high,count or centre,count for each bin."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if a file is ambiguous."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="The encoding of text files, such as utf-16."),
    click.option(
        "--proposal",
        multiple=True,
        metavar="LAW",
        help="Use plain rejection from a scipy.stats law, such as 'norm(0, 2)', or from file.py:name. "
        "Give it once for each coordinate, or once for all of those that --domain gives.",
    ),
    click.option("-M", "bound", type=options.Number(), help="A bound on density / proposal. It is verified."),
]


@dataclass(frozen=True)
class Problem:
    density: str | None
    domain: tuple[tuple[float, float], ...]
    log: bool
    discrete: bool
    allow_estimate: bool
    table: Any
    columns: list[str | int] | None
    histogram: bool
    decimal: str | None
    encoding: str
    proposal: tuple[str, ...]
    bound: float | None

    def __post_init__(self) -> None:
        mistakes = {
            "Give either DENSITY or --table FILE.": (self.density is None) == (self.table is None),
            "--columns and --histogram describe a --table.": not self.table and (self.columns or self.histogram),
            "A table holds the density of one continuous variable, so leave out --log, --discrete and any second "
            "--domain.": self.table and (self.log or self.discrete or len(self.domain) > 1),
        }
        for message, made in mistakes.items():
            if made:
                raise click.UsageError(message)

    def sampler(self) -> Any:
        from hatbox.sampler import as_sampler

        if not self.proposal:
            if self.bound is not None:
                raise click.UsageError("-M bounds density / proposal, so give --proposal too.")
            return as_sampler(**self.arguments())
        arguments = self.arguments()
        sampler = hatbox.Rejection(arguments["f"], self.law(), self.bound, log=self.log, domain=arguments["domain"])
        if self.discrete and sampler.sample(0).dtype.kind != "i":
            raise click.UsageError("--discrete needs a discrete proposal, such as 'poisson(4)'.")
        return sampler

    def arguments(self) -> dict[str, Any]:
        """Those of `Sampler`."""
        from hatbox.cli.references import load_density

        domain = self.domain[0] if len(self.domain) == 1 else self.domain or None
        if self.density is None:
            f = hatbox.read_table(
                self.table, self.columns, histogram=self.histogram, decimal=self.decimal, encoding=self.encoding
            )
        elif isinstance(f := load_density(self.density), str) and domain is None and not self.proposal:
            raise click.UsageError("Give --domain LOW HIGH, once for each coordinate; the ends may be -inf and inf.")
        flags = {"log": self.log, "discrete": self.discrete, "allow_estimate": self.allow_estimate}
        return {"f": f, "domain": domain, **flags}

    def law(self) -> Any:
        """The proposal, if there is one."""
        from hatbox.cli.references import load_proposal

        laws = [load_proposal(text) for text in self.proposal]
        if len(laws) == 1 and hasattr(laws[0], "dist"):  # a SciPy law of one variable serves every coordinate
            laws *= max(len(self.domain), 1)
        return laws[0] if len(laws) == 1 else laws or None


def takes_problem(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a density, gathered into its first argument, and standard output as its second."""

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        problem = Problem(*[given.pop(field.name) for field in fields(Problem)])
        with contextlib.ExitStack() as stack:
            stdout = sys.stdout or stack.enter_context(open(os.devnull, "w"))  # the shell may have closed it
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # what the user's file prints is no result
            command(problem, stdout, **given)

    return functools.reduce(lambda function, option: option(function), _OPTIONS[::-1], gather)
