"""The `simplify` command."""

from patterncc.cli import options
from patterncc.cli.console import print_result
from patterncc.support.files import refuse_overwrite
lazy from patterncc.api.simplifying import simplify_rules
lazy from patterncc.passes.source_simplification import check_comments_preserved


def command(
    rules: options.RulesArgument,
    output: options.OutputOption,
    plant: options.OptionalPlantOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Remove the tests and rules that no verdict depends on, and say why."""
    refuse_overwrite(output, [plant])
    result = simplify_rules(rules, plant)
    if output.resolve() == rules.resolve():
        check_comments_preserved(rules, result.rules)
    result.rules.save(output)
    lines = [*map(str, result.removals), result.describe_sizes()]
    print_result("\n".join(lines), result.to_dict(), as_json)
