"""The result of lowering, which every back end takes."""

from collections.abc import Mapping
from dataclasses import dataclass

from patterncc.abi.register_map import RegisterMap
from patterncc.ir.scan_program import Section, Variable
from patterncc.lowering.scope import Scope


@dataclass(frozen=True)
class LoweredProgram:
    """A scan program, with the scope that declares its variables and its initial settings."""

    sections: tuple[Section, ...]
    scope: Scope
    settings: tuple[int, ...]  # a bank that holds this build's rules and presets
    alarm_outputs: Mapping[str, Variable]  # by inline ALARM name: raised in this cycle

    @property
    def register_map(self) -> RegisterMap:
        return self.scope.register_map
