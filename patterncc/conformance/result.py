"""The result of verifying a build directory, and its JSON form."""

from dataclasses import dataclass, field
from pathlib import Path

from patterncc.ir.cycles import Cycles
from patterncc.support.diagnostics import CheckError
from patterncc.verify.equivalence.events import RunEvent
from patterncc.verify.testing.runner import TargetStatistics


@dataclass(frozen=True)
class VerificationFailure:
    """The first check that failed, with a counterexample if there is one."""

    target: str
    error: CheckError
    cycle: Cycles | None = None  # a cycle on which the program differs from the rules
    cycle_path: Path | None = None  # the file that `cycle` was saved to
    # A run after which an edited program differs from the reference build.
    run: tuple[RunEvent, ...] = ()

    def to_dict(self) -> dict[str, object]:
        location = self.error.place
        return {
            "target": self.target,
            "cause": self.error.cause,
            "file": location.file if location else None,
            "line": location.line if location and location.line else None,
            "cycle": str(self.cycle_path) if self.cycle_path else None,
        }


@dataclass(frozen=True)
class VerificationResult:
    """True if every check passed. `proven` requires a proof; tests alone never set it."""

    targets: list[TargetStatistics] = field(default_factory=list)  # those that passed the tests
    failure: VerificationFailure | None = None
    proven: bool = False
    data_cycles: int = 0
    generated_cycles: int = 0
    tests: int = 0  # the number of predicates that were tested at their thresholds
    deciding: int = 0  # how many of those changed a verdict or an alarm
    not_checked: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # the assumptions of the proofs
    sequencer_proven: bool = False
    # The first edited line of each edited target. The edits are proven to change no behaviour.
    proven_edits: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.failure is None

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that the `verify` command prints."""
        return {
            "passed": self.passed,
            "proven": self.proven,
            "sequencer_proven": self.sequencer_proven,
            "data_cycles": self.data_cycles,
            "generated_cycles": self.generated_cycles,
            "tests": self.tests,
            "deciding": self.deciding,
            "not_checked": self.not_checked,
            "proven_edits": self.proven_edits,
            "assumptions": self.assumptions,
            "targets": [statistics.to_dict() for statistics in self.targets],
            "failure": self.failure.to_dict() if self.failure else None,
        }
