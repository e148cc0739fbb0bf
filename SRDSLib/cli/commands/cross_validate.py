"""Train without each subject in turn, and measure its codes beside PCA of the same size.

Subjects come from a cohort table. Without one, each case is its own.

example:
  srds cross-validate demo/train --folds 5 -o validated
"""

from argparse import ArgumentParser, Namespace

from SRDSLib.cli import options
from SRDSLib.core.settings import MANY_SUBJECTS, VALIDATION_FOLDS


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_output_folder(parser)
    parser.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help=f"Hold the subjects out in this many groups. Default: each alone, or "
        f"{VALIDATION_FOLDS} groups if there are over {MANY_SUBJECTS}.",
    )
    parser.add_argument(
        "--add-one",
        action="store_true",
        help="Train on the held-out subject's first case too, as the paper does.",
    )
    options.add_sphere(parser)
    options.add_settings(parser, "extract", "fit", "train", "code")
    options.add_workers(parser)


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import conclude, folder_options, running_to_folder
    from SRDSLib.report.saving import save_validation
    from SRDSLib.workflows.saving import TABLE
    from SRDSLib.workflows.validation import FOLDS_TABLE, cross_validate

    with running_to_folder(arguments, TABLE, FOLDS_TABLE) as runner:
        validation = cross_validate(
            arguments.inputs,
            folds=arguments.folds,
            add_one=arguments.add_one,
            sphere=arguments.sphere,
            runner=runner,
            **options.given_settings(arguments),
        )
        save_validation(validation, arguments.output, **folder_options(arguments))
    return conclude(validation, arguments)
