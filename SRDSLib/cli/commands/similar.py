"""Rank cases by how near their shapes are to each query's, in millimetres.

A query or a candidate may also be a file of codes that `encode` wrote.

example:
  srds similar demo/kidney.srds demo/test --among demo/train --top 3 -o ranks.csv
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from SRDSLib.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "queries", nargs="+", type=Path, metavar="QUERY", help="The cases to find matches for."
    )
    parser.add_argument(
        "--among",
        nargs="+",
        action="extend",
        type=Path,
        required=True,
        metavar="INPUT",
        help="The cases to rank.",
    )
    options.add_output_file(parser, "RANKS.csv")
    parser.add_argument(
        "--top", type=int, metavar="N", help="Keep each query's nearest N. Default: all."
    )
    options.add_settings(parser, "extract", from_model=True)
    options.add_workers(parser)


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import conclude_study, is_table, running_to_file, shortened
    from SRDSLib.io.model_file import load_model
    from SRDSLib.model.search import Neighbour
    from SRDSLib.workflows.search import columns_of, save_findings, similar

    model = load_model(arguments.model)
    with running_to_file(arguments, is_table(columns_of(Neighbour))) as runner:
        found = similar(
            model,
            arguments.queries,
            arguments.among,
            top=arguments.top,
            runner=runner,
            **options.given_settings(arguments),
        )
        save_findings(found, arguments.output)
    lines = [
        f"{row.query} is nearest {row.case}, at {row.distance:.2f} mm."
        for row in found.rows
        if row.rank == 1
    ]
    return conclude_study(shortened(lines), arguments, found.failures, found.warnings)
