"""Assign each case one of the groups that the model was trained with.

An input may also be a file of codes that `encode` wrote.

example:
  srds classify grouped.srds demo/test -o classes.csv
"""

from argparse import ArgumentParser, Namespace
from collections import Counter

from SRDSLib.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_inputs(parser)
    options.add_output_file(parser, "CLASSES.csv")
    options.add_settings(parser, "extract", from_model=True)
    options.add_workers(parser)


def run(arguments: Namespace) -> int:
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
