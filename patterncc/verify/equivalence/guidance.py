"""Turns the queries that a proof could not discharge into runs (concolic testing).

Each query is solved again from sampled states that resemble its model. The inputs of a solution
then extend the run that reached the sample.
"""

from collections.abc import Iterator

from patterncc.simulator import machine_ir
from patterncc.verify.equivalence.banks import BankFormat
from patterncc.verify.equivalence.events import RunEvent, ScanEvent, SetInputEvent, WriteFieldEvent
from patterncc.verify.equivalence.induction import InductionProver
from patterncc.verify.equivalence.interface import EDITED, PairedInterface
from patterncc.verify.equivalence.samples import StateSampler


def suggest_runs(
    induction: InductionProver, sampler: StateSampler, banks: BankFormat | None
) -> Iterator[list[RunEvent]]:
    """Yield runs from power-up whose last scan is likely to make the programs differ."""
    for sample_index, inputs in induction.solve_from_samples():
        events, length = sampler.origins[sample_index]
        changes = list(_list_input_events(sampler.interface, inputs))
        scan = ScanEvent(inputs[machine_ir.ELAPSED.number])
        inbox = sampler.interface.fields.get("inbox")
        if banks is None or inbox is None:
            yield [*events[:length], *changes, scan]
            continue
        # The solver sees the checksum only as an unknown, so a valid one is tried too.
        words = [inputs[cell] for cell in inbox.cells[EDITED]]
        raw_upload = WriteFieldEvent("inbox", tuple(words), "damaged settings are staged")
        for upload in (banks.reencode_bank(words), raw_upload):
            yield [*events[:length], *changes, upload, scan]


def _list_input_events(interface: PairedInterface, inputs: dict[int, int]) -> Iterator[RunEvent]:
    program = interface.programs[EDITED]
    for name, cells in interface.list_inputs():
        values = [inputs[cell] for cell in cells[EDITED]]
        is_bit = program.get_variable(cells[EDITED].start).value_range == machine_ir.BOOL
        width = 1 if is_bit else 16
        low_parts = (
            machine_ir.WORD.wrap_value(part) << width * index
            for index, part in enumerate(values[:-1])
        )
        value = sum(low_parts) + (values[-1] << width * (len(values) - 1))
        if name not in interface.fields:
            yield SetInputEvent(name, value)
        elif name == "readings":
            yield WriteFieldEvent(name, tuple(values))
        elif name != "inbox" and (value or name != "command"):
            yield WriteFieldEvent(name, (value,))
