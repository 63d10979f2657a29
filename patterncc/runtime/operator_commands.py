"""Sends the commands of the operator panel over Modbus, and confirms their effect."""

from patterncc.abi.register_map import VALID_MARKER, Command, Status
from patterncc.frontend.config.durations import format_duration
from patterncc.ir.recipe import MAX_DAYS, SECONDS_PER_DAY
from patterncc.runtime.deployment.bank_transfer import check_no_commit_pending
from patterncc.runtime.modbus.client import ModbusConnectionError
from patterncc.runtime.modbus.plc_client import PlcClient, decode_alarm_codes, decode_status
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError

_AGE_TOLERANCE = 2  # seconds within which two ages count as equal


def send_acknowledge(plc_client: PlcClient) -> list[int]:
    """Acknowledge the latched alarms, and return the codes of all acknowledged alarms."""
    initial_codes = _read_latched_codes(plc_client)
    plc_client.send_command(Command.ACKNOWLEDGE)
    values = plc_client.read_values("latched", "acknowledged")
    latched_codes = decode_alarm_codes(values["latched"])
    acknowledged_codes = decode_alarm_codes(values["acknowledged"])
    if any(code in latched_codes and code not in acknowledged_codes for code in initial_codes):
        raise CheckError(
            "the PLC did not take the acknowledgement", "Try again.", code=ErrorCode.CHECK_FAILED
        )
    return acknowledged_codes


def send_reset(plc_client: PlcClient) -> list[int]:
    """Reset the acknowledged alarms, and return the codes of those that are still latched."""
    plc_client.send_command(Command.RESET)
    return _read_latched_codes(plc_client)


def check_crop_age(age: int) -> None:
    if not 0 <= age <= MAX_DAYS * SECONDS_PER_DAY:
        raise InputError(
            f"a crop's age is from 0 to {MAX_DAYS} days",
            'Write it as "12 days".',
            code=ErrorCode.INVALID_VALUE,
            parameter="age",
        )


def set_crop_age(plc_client: PlcClient, age: int, is_confirmed: bool) -> int | None:
    """Run the crop from `age` seconds if `is_confirmed`. Return the previous age, if any."""
    if not plc_client.recipe_id:
        raise CheckError(
            "the PLC's program has no recipe, so it has no crop", code=ErrorCode.UNSUPPORTED
        )
    values = plc_client.read_values("status", "age_mark", "age")
    # Inline code loads the times that it was compiled with, but only for a new crop.
    needs_settings = plc_client.register_map.table_mode or age
    if Status.LOADED not in decode_status(values) and needs_settings:
        raise CheckError("the PLC has no settings", "Upload them first.", code=ErrorCode.PLC_STATE)
    old_age = plc_client.decode_crop_age(values)
    if is_confirmed:
        _write_crop_age(plc_client, age, old_age or 0)
    return old_age


def _read_latched_codes(plc_client: PlcClient) -> list[int]:
    return decode_alarm_codes(plc_client.read_registers("latched"))


def _write_crop_age(plc_client: PlcClient, age: int, old_age: int) -> None:
    """Set `age` and read it back, since the command may be lost, or ignored in an immersion."""
    check_no_commit_pending(plc_client)  # that upload was checked against `old_age`
    if age:
        plc_client.write_new_age(age)
    try:
        plc_client.send_command(Command.RESUME if age else Command.BEGIN)
        values = plc_client.read_values("age_mark", "age")
    except ModbusConnectionError as error:
        raise ModbusConnectionError(
            error.cause,
            f"{error.remedy}\n"
            "Not confirmed: the crop may have begun. `patterncc monitor` shows its age.",
            code=error.code,
        ) from None
    (actual_age,) = values["age"]
    if values["age_mark"] != [VALID_MARKER]:
        raise CheckError(
            "the PLC did not begin the crop", "Try again.", code=ErrorCode.CHECK_FAILED
        )
    if actual_age < age or age + _AGE_TOLERANCE < old_age <= actual_age:
        raise CheckError(
            f"the PLC kept its crop age of {format_duration(actual_age)}",
            "It accepts no new age during an immersion. Try again when that is over.",
            code=ErrorCode.PLC_STATE,
        )
