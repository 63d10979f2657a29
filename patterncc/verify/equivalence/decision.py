"""Decides whether an edited program is equivalent to the reference build.

Runs and proofs alternate with growing budgets. A run that finds no difference still gives the
samples from which the next proof takes its invariants.
"""

from itertools import count
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.support.progress import Progress, ignore_progress
from patterncc.verify.context import VerificationContext
from patterncc.verify.equivalence.alignment import pair_loops
from patterncc.verify.equivalence.environment import RunEnvironment
from patterncc.verify.equivalence.guidance import suggest_runs
from patterncc.verify.equivalence.hints import collect_hints
from patterncc.verify.equivalence.induction import InductionProver
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, PairedInterface
from patterncc.verify.equivalence.lockstep import Counterexample, LockstepRunner
from patterncc.verify.equivalence.samples import StateSampler
from patterncc.verify.equivalence.soak import generate_soak_run
from patterncc.verify.equivalence.stimulus import RunGenerator
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError


class _RoundBudget(NamedTuple):
    scan_count: int  # including the scans of earlier rounds
    max_queries: int
    max_conflicts: int  # in each query


_ROUND_BUDGETS = (
    _RoundBudget(scan_count=4_000, max_queries=120, max_conflicts=10_000),
    _RoundBudget(scan_count=16_000, max_queries=400, max_conflicts=30_000),
    _RoundBudget(scan_count=60_000, max_queries=1_500, max_conflicts=100_000),
)


def find_difference(
    reference: VerificationContext,
    edited: VerificationContext,
    environment: RunEnvironment,
    deadline: Deadline,
    progress: Progress = ignore_progress,
) -> Counterexample | None:
    """Return a run on which the two programs differ, or None if it is proven that there is none.

    Raise SolverUnknownError if there is neither a run nor a proof, and CheckError if their ports,
    fields or addresses differ.
    """
    interface = PairedInterface(reference, edited, environment.symbols.values())
    if _are_programs_identical(interface):
        return None
    target = reference.artifacts.manifest_path.stem
    loops = pair_loops(*interface.programs)
    sampler = StateSampler(interface, loops, environment.banks)
    generator = RunGenerator(environment, interface, sampler.plcs, collect_hints(interface))
    seeds = count()
    reason = ""
    for scan_count, max_queries, max_conflicts in _ROUND_BUDGETS:
        while sampler.reference_plc.scan_count < scan_count:
            progress(
                f"{target}: running beside a fresh compile",
                sampler.reference_plc.scan_count,
                scan_count,
            )
            if counterexample := sampler.run_events(generator.generate_run(next(seeds))):
                return counterexample
            deadline.check_timeout()
        progress(f"{target}: proving it equivalent to a fresh compile", 0, 0)
        if sampler.has_reference_trap:
            reason = "a fresh compile overflows or indexes out of range on some run"
            continue
        induction = None
        try:
            induction = InductionProver(
                interface, loops, environment.banks, sampler, deadline, max_conflicts
            )
            induction.prove_equivalence(max_queries)
            return None
        except SolverUnknownError as error:
            deadline.check_timeout()
            reason = str(error)
        if induction is None:
            continue
        for events in suggest_runs(induction, sampler, environment.banks):
            if counterexample := sampler.run_events(generator.extend_run(events, next(seeds))):
                return counterexample
    progress(f"{target}: running many cycles beside a fresh compile", 0, 0)
    soak_run = generate_soak_run(environment, deadline)
    if counterexample := LockstepRunner(interface).run_events(soak_run):
        return counterexample
    raise SolverUnknownError(reason)


def shrink_counterexample(
    reference: VerificationContext,
    edited: VerificationContext,
    environment: RunEnvironment,
    counterexample: Counterexample,
) -> Counterexample:
    """Replay `counterexample` without probes, and remove the events that it does not need."""
    lockstep = LockstepRunner(PairedInterface(reference, edited, environment.symbols.values()))
    replayed = lockstep.run_events(counterexample.events)
    if replayed is None:
        raise SolverUnknownError("a run that differed did not differ when it was replayed")
    return lockstep.shrink_counterexample(replayed)


def _are_programs_identical(interface: PairedInterface) -> bool:
    """Return whether the two programs differ only in their source lines, as with a new comment."""
    signals = (*interface.list_observed_signals(), *interface.list_inputs())
    if any(cells[REFERENCE] != cells[EDITED] for _, cells in signals):
        return False
    reference, edited = map(machine_ir.strip_source_lines, interface.programs)
    return reference == edited
