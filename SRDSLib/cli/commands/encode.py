"""Describe each case with a few numbers, in one file.

example:
  srds encode demo/kidney.srds demo/test --nonzeros 40 -o codes.npz
"""

from argparse import ArgumentParser, Namespace

from SRDSLib.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_inputs(parser)
    options.add_output_file(parser, "CODES.npz")
    options.add_settings(parser, "extract", "code", from_model=True)
    options.add_workers(parser)


def run(arguments: Namespace) -> int:
    from SRDSLib.cli.running import conclude, is_archive, running_to_file
    from SRDSLib.io.model_file import load_model, save_codes
    from SRDSLib.workflows.evaluate import evaluate

    model = load_model(arguments.model)
    with running_to_file(arguments, is_archive("codes")) as runner:
        results = evaluate(
            model, arguments.inputs, runner=runner, **options.given_settings(arguments)
        )
        save_codes(results.codes, model, arguments.output)
    return conclude(results, arguments)
