"""Performs the actions of the operator panel over Modbus: alarms, and the crop's age."""

from contextlib import AbstractContextManager

from patterncc.api.inputs import load_installed_plant, load_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.runtime import operator_commands
from patterncc.runtime.modbus.plc_client import PlcClient, connect_plc
from patterncc.support.files import PathLike


def acknowledge_alarms(
    plant: PathLike | Plant,
    port: str | None = None,
    *,
    rules: PathLike | RuleSet | None = None,
    target: str | None = None,
) -> list[int]:
    """Silence the horn, and return the codes of the acknowledged alarms.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        rules: The rules that an inline program was compiled from.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
    """
    with _load_and_connect(plant, port, target, rules) as plc_client:
        return operator_commands.send_acknowledge(plc_client)


def reset_alarms(
    plant: PathLike | Plant,
    port: str | None = None,
    *,
    rules: PathLike | RuleSet | None = None,
    target: str | None = None,
) -> list[int]:
    """Clear the acknowledged alarms, and return the codes of those that are still latched.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        rules: The rules that an inline program was compiled from.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
    """
    with _load_and_connect(plant, port, target, rules) as plc_client:
        return operator_commands.send_reset(plc_client)


def begin_crop(
    plant: PathLike | Plant,
    port: str | None = None,
    age: int = 0,
    *,
    yes: bool = False,
    rules: PathLike | RuleSet | None = None,
    target: str | None = None,
) -> int | None:
    """Begin or resume a crop, and return the previous crop age, if any. A round starts at once.

    Args:
        plant: The plant that the PLC's program was compiled for.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        age: The age in seconds at which to resume the crop, or 0 to begin a new one.
        yes: Write to the PLC. Otherwise the age is only read.
        rules: The rules that an inline program was compiled from.
        target: The name of the PLC target. The default is `plc.target` in the plant, or k120s.
    """
    operator_commands.check_crop_age(age)
    with _load_and_connect(plant, port, target, rules) as plc_client:
        return operator_commands.set_crop_age(plc_client, age, is_confirmed=yes)


def _load_and_connect(
    plant: PathLike | Plant, port: str | None, target: str | None, rules: PathLike | RuleSet | None
) -> AbstractContextManager[PlcClient]:
    plant = load_installed_plant(plant)
    return connect_plc(plant, port, target, None if rules is None else load_rules(rules, plant))
