"""The `patterncc predict` command."""

from patterncc.cli import options
from patterncc.cli.console import print_result
lazy from patterncc.api.predicting import predict
lazy from patterncc.evaluation.predictions import count_verdicts, summarize_verdicts
lazy from patterncc.support.csv_writer import format_frame_as_csv, save_csv


def command(
    rules: options.RulesArgument,
    data: options.DataArgument,
    plant: options.OptionalPlantOption = None,
    output: options.OptionalOutputOption = None,
    encoding: options.EncodingOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Give each cycle's verdict as CSV, with the rules that matched and the votes."""
    frame = predict(rules, data, plant, encoding=encoding)
    if output:
        save_csv(output, format_frame_as_csv(frame), input_paths=[rules, data, plant])
        counts = [f"{count} {verdict}" for verdict, count in count_verdicts(frame).items()]
        text = f"Wrote {len(frame)} verdicts to {output}: {', '.join(counts)}."
    else:
        text = "" if as_json else format_frame_as_csv(frame).removesuffix("\n")
    print_result(text, summarize_verdicts(frame), as_json)
