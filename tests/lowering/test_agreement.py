"""Source rules, simplified rules and emitted code all agree with a reference evaluator."""

import pytest

from patterncc import predict, simplify_rules
from patterncc.frontend.config.plant_file import parse_plant
from tests.lowering.driver import PlcTestDriver
from tests.random_rules import (
    PLANT,
    SAMPLE_COUNT,
    generate_cycles,
    generate_rule_set,
    quantize_cycle,
    to_data_frame,
)


@pytest.mark.parametrize("seed", range(60))
def test_the_interpreter_and_simplify_agree_with_the_reference_evaluator(seed, tmp_path):
    rule_set, cycles = generate_rule_set(seed), generate_cycles(seed, 120)
    path, simplified_path, frame = tmp_path / "a.rules", tmp_path / "b.rules", to_data_frame(cycles)
    path.write_text(rule_set.format_rules())
    exact_verdicts = [rule_set.compute_verdict(cycle) for cycle in cycles]
    quantized_verdicts = [rule_set.compute_verdict(*quantize_cycle(cycle)[1:]) for cycle in cycles]
    for plant, expected in ((None, exact_verdicts), (parse_plant(PLANT), quantized_verdicts)):
        simplify_rules(path, plant).rules.save(simplified_path)
        before, after = (predict(rules, frame, plant) for rules in (path, simplified_path))
        assert list(before["verdict"]) == expected
        assert list(after["verdict"]) == expected


@pytest.mark.parametrize("table", [False, True], ids=["inline", "table"])
@pytest.mark.parametrize("target", ["st", "k120s"])
@pytest.mark.parametrize("seed", range(20))
def test_emitted_code_agrees_with_the_reference_evaluator(seed, target, table, tmp_path):
    rule_set = generate_rule_set(seed)
    driver = PlcTestDriver(tmp_path, target, rule_set.format_rules(), PLANT, table=table)
    for cycle in generate_cycles(seed, 25):
        counts, rounded_readings, faulty_samples = quantize_cycle(cycle)
        samples = [
            (counts["A", sample], counts["B", sample]) for sample in range(1, SAMPLE_COUNT + 1)
        ]
        assert driver.run_cycle(samples) == rule_set.compute_verdict(
            rounded_readings, faulty_samples
        )
        assert driver.read_alarm_names("seen") & {"low", "high"} == rule_set.compute_raised_alarms(
            rounded_readings, faulty_samples
        )
        assert ("sensor fault" in driver.read_alarm_names("seen")) == bool(faulty_samples)
