"""Split a displacement field into a similarity and the least deformation that remains.

example:
  srds minimal field.nrrd --mask demo/train/kidney_000.nii.gz -o minimal
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from SRDSLib.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "field", type=Path, metavar="FIELD", help="A vector image, or a Slicer grid transform."
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="The folder to write."
    )
    parser.add_argument(
        "--mask", type=Path, metavar="FILE", help="A label map: only its voxels are counted."
    )
    parser.add_argument(
        "--rigid", action="store_true", help="Take out position and turn, and leave size in."
    )
    options.add_settings(parser, also=("labels", "threshold"))


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import named_inputs
    from SRDSLib.io.output import check_folder
    from SRDSLib.workflows.minimal import FILES, minimal, save_minimal, summarise_minimal

    check_folder(arguments.output, FILES, named_inputs(arguments))
    result = minimal(
        arguments.field,
        mask=arguments.mask,
        scaling=not arguments.rigid,
        **options.given_settings(arguments),
    )
    save_minimal(result, arguments.output, inputs=named_inputs(arguments))
    print(*summarise_minimal(result), f"Wrote {arguments.output}", sep="\n")
    return 0
