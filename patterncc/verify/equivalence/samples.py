"""Records the states that concrete runs reach at each cut point of the product."""

from collections.abc import Sequence
from operator import itemgetter
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from patterncc.simulator import machine_ir
from patterncc.verify.equivalence.alignment import LoopPair
from patterncc.verify.equivalence.banks import BankFormat
from patterncc.verify.equivalence.cut_points import FINISHED_CELL, ITERATION_CELL, SCAN_START
from patterncc.verify.equivalence.events import (
    IdleEvent,
    PowerCutEvent,
    PowerUpEvent,
    RunEvent,
    SetInputEvent,
    WriteFieldEvent,
)
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, SIDES, PairedInterface
from patterncc.verify.equivalence.lockstep import LockstepRunner
from patterncc.verify.equivalence.probes import ProbeLog, StateRow, insert_probes

type StateColumn = tuple[int, int]  # a side and a cell
_MAX_ARRAY_CELLS = 48
_END_CELLS = 8  # of a longer array, only this many cells at each end are sampled
_MAX_ROWS = 30_000
_MAX_LOOP_ROWS = 12_000


class StateSampler(LockstepRunner):
    """A lockstep run that also collects samples."""

    def __init__(
        self, interface: PairedInterface, loops: Sequence[LoopPair], banks: BankFormat | None
    ) -> None:
        programs = [
            insert_probes(program, {id(pair[side]): cut for cut, pair in enumerate(loops)})
            for side, program in enumerate(interface.programs)
        ]
        super().__init__(interface, programs)
        self._loops = loops
        cells = _select_cells(interface, len(banks.presets) if banks else 0)
        self._columns = [(side, cell) for side in SIDES for cell in cells[side]]
        self._readers = [itemgetter(*cells[side]) for side in SIDES]
        self._probes = [ProbeLog(self.plcs[side].memory, self._readers[side]) for side in SIDES]
        for plc, probes in zip(self.plcs, self._probes, strict=True):
            plc.traps = probes
        self._rows: dict[int, list[StateRow]] = {
            cut: [] for cut in (SCAN_START, *range(len(loops)))
        }
        self.has_reference_trap = False
        self._is_sampling = True
        self.origins: list[tuple[list[RunEvent], int]] = []  # of each row at the start of a scan

    def apply_event(self, event: RunEvent) -> bool:
        if isinstance(event, SetInputEvent | WriteFieldEvent):
            return super().apply_event(event)
        for probes in self._probes:
            probes.is_recording_loops = not isinstance(event, IdleEvent)
            probes.scan_number += 1
            probes.loop_states.clear()
        has_scanned = super().apply_event(event)
        # The proof takes retained memory to be kept or lost as a whole.
        has_lost_part = isinstance(event, PowerCutEvent) and bool(event.lost_variable)
        self._is_sampling = isinstance(event, PowerUpEvent) or (
            self._is_sampling and not has_lost_part
        )
        self.has_reference_trap |= self._is_sampling and bool(self.reference_plc.traps)
        if self._is_sampling and not (self.reference_plc.traps or self.edited_plc.traps):
            if len(self.origins) < _MAX_ROWS:
                reference_row = self._readers[REFERENCE](self.reference_plc.memory)
                self._rows[SCAN_START].append(
                    reference_row + self._readers[EDITED](self.edited_plc.memory)
                )
                self.origins.append((self.events, len(self.events)))
            self._record_loop_heads()
        return has_scanned

    def build_table(self, cut: int) -> dict[StateColumn, NDArray[np.int64]]:
        """Return the sampled values of each column at `cut`."""
        columns = list(self._columns)
        if cut != SCAN_START:
            columns += [
                (REFERENCE, FINISHED_CELL),
                (EDITED, FINISHED_CELL),
                (REFERENCE, ITERATION_CELL),
            ]
        rows = self._rows[cut]
        row_format = Struct(f"{len(columns)}q")
        packed = b"".join(row_format.pack(*row) for row in rows)  # faster than np.array(rows)
        matrix = np.frombuffer(packed, np.int64).reshape(-1, len(columns))
        return dict(zip(columns, np.ascontiguousarray(matrix.T), strict=True))

    def find_arrays(self) -> list[dict[int, range]]:
        """Return, by side, the variables that each indexed access of a listing has reached."""
        return [
            {
                site: self.interface.find_variables(min(cells), max(cells))
                for site, cells in log.addresses.items()
            }
            for log in self._probes
        ]

    def _record_loop_heads(self) -> None:
        """A side that has left the loop stays in its exit state while the other goes on."""
        for key, reference_rows in self._probes[REFERENCE].loop_states.items():
            edited_rows = self._probes[EDITED].loop_states.get(key)
            rows = self._rows[key[0]]
            if edited_rows is None or len(rows) >= _MAX_LOOP_ROWS:
                continue
            counts = len(reference_rows) - 1, len(edited_rows) - 1
            for iteration in range(1, max(counts)):
                reference_row = reference_rows[min(iteration, counts[REFERENCE])]
                edited_row = edited_rows[min(iteration, counts[EDITED])]
                if reference_row and edited_row:
                    loops = zip(counts, self._loops[key[0]], strict=True)
                    finished = (
                        count <= iteration and count < loop.iteration_count for count, loop in loops
                    )
                    rows.append((*reference_row, *edited_row, *finished, iteration))


def _select_cells(interface: PairedInterface, preset_count: int) -> list[list[int]]:
    """Return, by side, the cells that an invariant may mention."""
    reference = interface.programs[REFERENCE]
    excluded = {machine_ir.ELAPSED.number}
    arrays = [signal.cells[REFERENCE] for signal in interface.fields.values()]
    arrays += map(interface.get_internal_cells, interface.fields)
    if reference.step_count is None:
        window = {cell for signal in interface.fields.values() for cell in signal.cells[REFERENCE]}
        arrays += (
            range(variable.first_cell, variable.first_cell + variable.size)
            for variable in reference.variables
            if variable.first_cell not in window
        )
    for signal in interface.list_inputs():
        if signal.name != "inbox":
            excluded.update(signal.cells[REFERENCE])
    for array in arrays:
        if len(array) > _MAX_ARRAY_CELLS:
            excluded.update(array[_END_CELLS : -_END_CELLS - preset_count])
    # Also exclude a retained scalar that saves a word of such an array.
    for statement in machine_ir.walk_statements(reference.body):
        match statement:
            case machine_ir.AssignStatement(
                machine_ir.MemoryCell(target), machine_ir.MemoryCell(source)
            ) if source in excluded:
                if target in reference.retained_cells and reference.step_count is None:
                    excluded.add(target)
    selected = []
    for side, program in enumerate(interface.programs):
        cells = interface.assigned_cells[side].union(
            cell for cell, _ in machine_ir.iter_read_cells(program.body)
        )
        if program.step_count is None:
            cells.update(range(program.cell_count))
        cells.update(cell for signal in interface.fields.values() for cell in signal.cells[side])
        reference_cells = {
            cell: cell if side == REFERENCE else interface.partner_cells.get(cell)
            for cell in sorted(cells)
        }
        selected.append(
            [
                cell
                for cell, reference_cell in reference_cells.items()
                if reference_cell not in excluded and not interface.is_foreign_device(cell)
            ]
        )
    return selected
