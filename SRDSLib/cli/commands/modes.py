"""Write a model's mean shape and PCA modes, and measure how good they are.

example:
  srds modes demo/kidney.srds -o modes
"""

from argparse import ArgumentParser, Namespace

from SRDSLib.cli import options
from SRDSLib.core.settings import DEFAULT_DEVIATIONS, DEFAULT_MODES


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_output_folder(parser)
    parser.add_argument(
        "--count",
        type=int,
        default=DEFAULT_MODES,
        metavar="N",
        help=f"Modes to write meshes of. Default: {DEFAULT_MODES}.",
    )
    parser.add_argument(
        "--deviations",
        type=float,
        default=DEFAULT_DEVIATIONS,
        metavar="X",
        help=f"Standard deviations from the mean to each mesh. Default: {DEFAULT_DEVIATIONS:g}.",
    )


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import conclude_study, folder_options, running_to_folder
    from SRDSLib.io.model_file import load_model
    from SRDSLib.report.saving import save_modes
    from SRDSLib.workflows.modes import MODES_TABLE, modes

    model = load_model(arguments.model)
    with running_to_folder(arguments, MODES_TABLE):
        study = modes(model, count=arguments.count, deviations=arguments.deviations)
        save_modes(study, arguments.output, **folder_options(arguments))
    return conclude_study(study.summary(), arguments)
