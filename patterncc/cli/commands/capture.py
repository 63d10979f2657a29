"""`patterncc capture`"""

from contextlib import closing, suppress
from itertools import islice

from patterncc.cli import link_options, options
from patterncc.cli.console import print_message, print_result
lazy from patterncc.api.capturing import capture


def command(
    plant: options.PlantOption,
    output: options.OutputOption,
    port: link_options.PortOption = None,
    cycles: link_options.MaxCyclesOption = None,
    rules: link_options.InlineRulesOption = None,
    target: options.TargetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Append the PLC's own cycles to a table, to be labelled and mined."""

    captured = []
    print_message("Waiting for complete cycles. Press Ctrl-C to stop.")
    stream = capture(
        plant,
        port,
        output,
        rules=rules,
        target=target,
        warn=lambda message: print_message(f"warning: {message}"),
    )
    with closing(stream), suppress(KeyboardInterrupt):
        for cycle in islice(stream, cycles):
            captured.append(cycle.to_dict())
            line = f"cycle {cycle.cycle}, verdict: {cycle.verdict}"
            if cycle.restarted:
                line += " (the cycle counter restarted)"
            if cycle.missed:
                line += f" ({cycle.missed} before it were cut short or missed)"
            print_message(line)
    summary = f"Cycles added to {output}: {len(captured)}. Fill in `label` before you mine them."
    print_result(summary, {"cycles": captured, "output": output}, as_json)
