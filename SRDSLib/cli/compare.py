"""The commands that compare cases and groups."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from SRDSLib.cli import options


def _similar_arguments(parser: ArgumentParser) -> None:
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


def _similar(arguments: Namespace) -> int:
    """Rank cases by how near their shapes are to each query's, in millimetres.

    A query or a candidate may also be a file of codes that `encode` wrote.

    example:
      srds similar demo/kidney.srds demo/test --among demo/train --top 3 -o ranks.csv
    """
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


def _classify_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_inputs(parser)
    options.add_output_file(parser, "CLASSES.csv")
    options.add_settings(parser, "extract", from_model=True)
    options.add_workers(parser)


def _classify(arguments: Namespace) -> int:
    """Assign each case one of the groups that the model was trained with.

    An input may also be a file of codes that `encode` wrote.

    example:
      srds classify grouped.srds demo/test -o classes.csv
    """
    from SRDSLib.cli.running import conclude_study, is_table, running_to_file
    from SRDSLib.io.model_file import load_model
    from SRDSLib.model.search import Assignment
    from SRDSLib.workflows.search import classify, columns_of, save_findings
    from SRDSLib.workflows.summary import describe_groups

    model = load_model(arguments.model)
    with running_to_file(arguments, is_table(columns_of(Assignment))) as runner:
        found = classify(
            model, arguments.inputs, runner=runner, **options.given_settings(arguments)
        )
        save_findings(found, arguments.output)
    counts = Counter(sorted(row.group for row in found.rows))
    assigned = ", ".join(f"{count} to {group}" for group, count in counts.items())
    lines = [f"Assigned {assigned}.", *describe_groups(model)]
    return conclude_study(lines, arguments, found.failures, found.warnings)


COMMANDS = {"similar": (_similar_arguments, _similar), "classify": (_classify_arguments, _classify)}
