"""The name and the capabilities of each target.

This module is pure data, so that every layer and `--help` can import it. Code tests a capability,
and never a target's name.
"""

from enum import Enum, auto
from typing import NamedTuple


class ModbusAddressSpace(Enum):
    """The memory that the soft PLC serves for a target."""

    FIELDS = auto()  # only the fields of the register map
    MASTER_K_DEVICES = auto()  # every device, at the fixed addresses of the K120S


class TargetSpec(NamedTuple):
    name: str  # the value of `--target` and `plc.target`, and the stem of the manifest's file name
    has_located_io: bool = False  # its ST declares each port at the plant's `%` address
    requires_cpu: bool = False  # its device map depends on `plc.cpu`
    modbus_address_space: ModbusAddressSpace = ModbusAddressSpace.FIELDS


ST = TargetSpec("st")
PLCOPEN = TargetSpec("plcopen", has_located_io=True)
CODESYS = TargetSpec("codesys", has_located_io=True)
K120S = TargetSpec("k120s", modbus_address_space=ModbusAddressSpace.MASTER_K_DEVICES)
K120S_ECONOMY = K120S._replace(name="k120s-economy")
XGB = TargetSpec("xgb", requires_cpu=True)
XEC = TargetSpec("xec", has_located_io=True)

# By name, in the order in which help texts and error messages list them.
TARGET_SPECS = frozendict(
    (spec.name, spec) for spec in (ST, PLCOPEN, CODESYS, K120S, K120S_ECONOMY, XGB, XEC)
)

# The defaults where neither `--target` nor `plc.target` is given.
DEFAULT_TARGET = K120S
DEFAULT_IEC_TARGET = ST  # for sizing a plant that has `%` addresses
