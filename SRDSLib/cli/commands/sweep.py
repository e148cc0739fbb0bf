"""Measure held-out error and code size as one setting changes at a time, beside PCA.

example:
  srds sweep demo/train --test demo/test --vary epsilon --vary delta=0,0.001,0.01 -o swept
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from SRDSLib.cli import options
from SRDSLib.core.settings import PARAMETERS, SWEEP_FOLDS, SWEEP_VALUES, SWEPT_BY_DEFAULT

_NAMES = ", ".join(SWEEP_VALUES).replace("_", "-")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_output_folder(parser, surfaces=False)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        type=_varied,
        metavar="NAME[=VALUES]",
        help=f"One of {_NAMES}, at its usual values or at these. May be repeated. "
        f"Default: {', '.join(SWEPT_BY_DEFAULT)}.",
    )
    parser.add_argument(
        "--test",
        nargs="+",
        action="extend",
        type=Path,
        metavar="INPUT",
        help="Measure on these cases, and train on all the others.",
    )
    parser.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help=f"Without --test: hold the subjects out in this many groups. Default: {SWEEP_FOLDS}.",
    )
    options.add_sphere(parser)
    options.add_settings(parser, "extract", "fit", "train", "code")
    options.add_workers(parser)


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import conclude_study, named_inputs, running_to_folder
    from SRDSLib.report.saving import save_sweep
    from SRDSLib.workflows.sweep import SWEEP_TABLE, sweep

    vary: dict[str, list[float]] = {}
    for name, values in arguments.vary:
        vary.setdefault(name, []).extend(values)
    with running_to_folder(arguments, SWEEP_TABLE) as runner:
        swept = sweep(
            arguments.inputs,
            vary=vary,
            test=arguments.test,
            folds=arguments.folds,
            sphere=arguments.sphere,
            runner=runner,
            **options.given_settings(arguments),
        )
        save_sweep(
            swept, arguments.output, report=not arguments.no_report, inputs=named_inputs(arguments)
        )
    lines = [
        f"{row['parameter']} {row['value']:g}: {row['nonzeros']:.0f} numbers, "
        f"{row['mean_mm']:.3f} mm out on average (PCA: {row['pca_mean_mm']:.3f} mm)"
        for row in swept.rows
    ]
    return conclude_study([*swept.notes, *lines], arguments, tuple(swept.failures.items()))


def _varied(text: str) -> tuple[str, list[float]]:
    name, _, values = text.partition("=")
    name = name.strip().replace("-", "_")
    if name not in SWEEP_VALUES:
        raise ArgumentTypeError(f"{name!r} is not one of {_NAMES}")
    try:
        return name, [PARAMETERS[name].kind(value) for value in values.split(",") if value.strip()]
    except ValueError:
        example = ",".join(map(str, SWEEP_VALUES[name][:3]))
        raise ArgumentTypeError(f"{values!r} is not a list such as {example}") from None
