"""Deform one organ by finite elements, to train on a single scan.

example:
  srds simulate demo/train/kidney_000.nii.gz --count 20 --seed 1 -o simulated
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from SRDSLib.cli import options
from SRDSLib.core.settings import DEFAULT_COUNT, PARAMETERS
from SRDSLib.simulation.settings import SIMULATION_PARAMETERS, SimulationSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="One label map or mesh.")
    options.add_output_folder(parser)
    parser.add_argument(
        "--count",
        type=int,
        default=DEFAULT_COUNT,
        metavar="N",
        help=f"Deformations to make. Default: {DEFAULT_COUNT}.",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="S",
        help="The same seed gives the same deformations. Default: 0.",
    )
    parser.add_argument(
        "--contacts", type=Path, metavar="POINTS", help="Touch the organ at these points, in turn."
    )
    parser.add_argument(
        "--held", type=Path, metavar="POINTS", help="Hold the organ around these points."
    )
    options.add_settings(parser, "simulate", source=SimulationSettings)
    options.add_settings(parser, "extract")


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import conclude, running_to_folder, save_folder
    from SRDSLib.workflows.simulate import simulate

    with running_to_folder(arguments) as runner:
        results = simulate(
            arguments.input,
            count=arguments.count,
            seed=arguments.seed,
            contacts=arguments.contacts,
            held=arguments.held,
            runner=runner,
            **options.given_settings(arguments, PARAMETERS | SIMULATION_PARAMETERS),
        )
        save_folder(results, arguments)
    return conclude(results, arguments)
