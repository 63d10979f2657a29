"""Transfers a bank in two phases, staging and commit, and reads back which settings are active."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from patterncc.abi.bank_encoding import encode_bank
from patterncc.abi.register_map import (
    BANK_HEADER_WORDS,
    BANK_VERSION_OFFSET,
    Command,
    RegisterMap,
    Status,
)
from patterncc.ir.plant import Plant
from patterncc.runtime.deployment.bank_decoding import split_bank
from patterncc.runtime.deployment.settings import SettingsBank
from patterncc.runtime.modbus.plc_client import PlcClient
from patterncc.support.diagnostics import CheckError, ErrorCode
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import CancelledError, Progress, ignore_progress

_POLL_INTERVAL = 0.05
_TIMEOUT_MARGIN_SECONDS = 15
_MAX_BANK_READS = 3
_PROGRESS_STEP_COUNT = 3
_CONCURRENT_UPLOAD_HINT = "Make sure that nobody else is uploading, then try again."


class ChecksumError(CheckError):
    """The active settings have been overwritten."""


def encode_settings(settings: SettingsBank, register_map: RegisterMap, recipe_id: int) -> list[int]:
    return encode_bank(
        register_map, recipe_id, settings.version, settings.table_words, settings.preset_words
    )


def encode_for_plc(plc_client: PlcClient, settings: SettingsBank) -> list[int]:
    """Return the bank that holds `settings` in the program of `plc_client`."""
    return encode_settings(settings, plc_client.register_map, plc_client.recipe_id)


def get_default_timeout(plant: Plant) -> float:
    """Return the time in seconds to wait for the end of a cycle: its length plus a margin."""
    return float(plant.sample_count * plant.period) + _TIMEOUT_MARGIN_SECONDS


def read_active_settings(
    plc_client: PlcClient, stored_settings: Sequence[SettingsBank] = ()
) -> SettingsBank | None:
    """Return the active settings, or None if the PLC has none.

    Corrupt settings are identified among `stored_settings` by their header.
    """
    if Status.LOADED not in plc_client.read_status():
        return None
    for _ in range(_MAX_BANK_READS):
        if active_settings := _read_bank(plc_client, "live"):
            return active_settings
        time.sleep(_POLL_INTERVAL)  # the scan that executes a commit may be copying them
    if stored_settings:
        header = read_bank_header(plc_client, "live")
        if active_settings := _find_by_header(plc_client, header, stored_settings):
            return active_settings
    raise ChecksumError(
        "the settings read from the PLC do not match their checksum",
        f"{_CONCURRENT_UPLOAD_HINT}\nIf the error stays, another program overwrites them: see "
        "memory.txt.\nA restart of the PLC restores the retained settings.",
        code=ErrorCode.PLC_STATE,
    )


def read_replaced_settings(
    plc_client: PlcClient, active_settings: SettingsBank, stored_settings: Sequence[SettingsBank]
) -> SettingsBank | None:
    """Return the settings that `active_settings` replaced, if the idle bank still holds them.

    A restart copies the active bank over the idle one, and only some targets serve the banks.
    """
    if "active_bank" not in plc_client.field_addresses:
        return None
    headers = [read_bank_header(plc_client, f"bank_{index}") for index in (0, 1)]
    idle_index = 0 if plc_client.read_registers("active_bank")[0] else 1
    active_header = encode_for_plc(plc_client, active_settings)[:BANK_HEADER_WORDS]
    if headers[1 - idle_index] != active_header:  # another upload has been committed meanwhile
        return None
    if headers[idle_index] == active_header or not any(headers[idle_index]):
        return None
    replaced_settings = _find_by_header(plc_client, headers[idle_index], stored_settings)
    return replaced_settings or _read_bank(plc_client, f"bank_{idle_index}")


def read_bank_header(plc_client: PlcClient, field_name: str) -> list[int]:
    """Return the checksum and the version of the bank in `field_name`."""
    return plc_client.read_registers(field_name, 0, BANK_HEADER_WORDS)


def _find_by_header(
    plc_client: PlcClient, header: list[int], stored_settings: Sequence[SettingsBank]
) -> SettingsBank | None:
    """Return the item of `stored_settings` that has the checksum and version in `header`."""
    for settings in stored_settings:
        if (
            settings.version == header[BANK_VERSION_OFFSET]
            and encode_for_plc(plc_client, settings)[:BANK_HEADER_WORDS] == header
        ):
            return settings
    return None


def verify_active_settings(plc_client: PlcClient, settings: SettingsBank) -> None:
    """Raise CheckError unless every word of `settings` is active and no commit is pending."""
    check_no_commit_pending(plc_client)
    if not _is_bank_active(plc_client, encode_for_plc(plc_client, settings)):
        read_active_settings(plc_client)  # raises ChecksumError if they are corrupt
        raise CheckError(
            "the PLC's settings have just changed", _CONCURRENT_UPLOAD_HINT, code=ErrorCode.CONFLICT
        )


def check_no_commit_pending(plc_client: PlcClient) -> None:
    if Status.PENDING in plc_client.read_status() and _read_bank(plc_client, "inbox"):
        raise CheckError(
            "another upload is waiting for the cycle to end, so nothing was sent",
            _CONCURRENT_UPLOAD_HINT,
            code=ErrorCode.CONFLICT,
        )


def _read_bank(plc_client: PlcClient, field_name: str) -> SettingsBank | None:
    """Return the bank in `field_name`, or None if it is corrupt or changed between two frames."""
    words = plc_client.read_registers(field_name)
    table_words, preset_words = split_bank(words, plc_client.register_map)
    settings = SettingsBank(words[BANK_VERSION_OFFSET], tuple(table_words), tuple(preset_words))
    return settings if encode_for_plc(plc_client, settings) == words else None


def flash_settings(
    plc_client: PlcClient,
    old_settings: SettingsBank | None,
    new_settings: SettingsBank,
    timeout: float,
    progress: Progress = ignore_progress,
    check_commit: Callable[[], None] = lambda: None,
) -> None:
    """Stage and commit `new_settings`, and return only if they read back as the active settings.

    `check_commit` runs before the commit and while it waits, and cancels it with a CheckError.
    Ctrl-C and CancelledError also cancel it. The error ends by saying which settings the PLC runs.
    """
    bank = encode_for_plc(plc_client, new_settings)
    check_no_commit_pending(plc_client)
    try:
        _stage_bank(plc_client, bank, progress)
        _check_no_concurrent_change(plc_client, old_settings, bank)
        _commit_bank(plc_client, bank, timeout, progress, check_commit)
    except KeyboardInterrupt, CancelledError, OSError:  # OSError if `progress` cannot print
        interruption = CheckError("the upload was interrupted", code=ErrorCode.UNCONFIRMED)
        _abort_upload(plc_client, old_settings, new_settings, interruption)
    except CheckError as error:
        _abort_upload(plc_client, old_settings, new_settings, error)


def _stage_bank(plc_client: PlcClient, bank: list[int], progress: Progress) -> None:
    progress("Staging", 0, _PROGRESS_STEP_COUNT)
    plc_client.write_registers("inbox", bank)
    progress("Reading back", 1, _PROGRESS_STEP_COUNT)
    plc_client.flush_writes()
    if plc_client.read_registers("inbox") != bank:
        raise CheckError(
            "the staged settings did not read back as they were sent",
            f"The PLC may have restarted. {_CONCURRENT_UPLOAD_HINT}",
            code=ErrorCode.CHECK_FAILED,
        )


def _check_no_concurrent_change(
    plc_client: PlcClient, old_settings: SettingsBank | None, bank: list[int]
) -> None:
    """Prevent a commit of `bank` from undoing an upload that the user has not seen."""
    old_bank = encode_for_plc(plc_client, old_settings) if old_settings else [0] * BANK_HEADER_WORDS
    expected_headers = (old_bank[:BANK_HEADER_WORDS], bank[:BANK_HEADER_WORDS])
    if read_bank_header(plc_client, "live") not in expected_headers:
        raise CheckError(
            "the PLC's settings changed during the upload",
            _CONCURRENT_UPLOAD_HINT,
            code=ErrorCode.CONFLICT,
        )


def _commit_bank(
    plc_client: PlcClient,
    bank: list[int],
    timeout: float,
    progress: Progress,
    check_commit: Callable[[], None],
) -> None:
    check_commit()
    deadline = time.monotonic() + timeout
    status = plc_client.send_command(Command.COMMIT)
    while Status.PENDING in status:
        if status & (Status.RUNNING | Status.EVALUATING):
            progress("Waiting for the cycle to end", 2, _PROGRESS_STEP_COUNT)
            check_commit()
            if time.monotonic() > deadline:
                raise CheckError(
                    f"the cycle did not end within {timeout:g} s",
                    f"Try again between cycles, or with a longer {format_parameter('wait')}.",
                    code=ErrorCode.TIMEOUT,
                    parameter="wait",
                )
            time.sleep(_POLL_INTERVAL)
        elif time.monotonic() > deadline + 1:
            raise CheckError(
                "the PLC does not finish the commit",
                "Check that it is in RUN.",
                code=ErrorCode.TIMEOUT,
            )
        status = plc_client.read_status()
    if not _is_bank_active(plc_client, bank):
        raise CheckError(
            "the PLC did not accept the settings",
            "It may have restarted, or found a time outside its limits. "
            f"{_CONCURRENT_UPLOAD_HINT}\n"
            "If its program has just been typed, `patterncc commission` names rungs to recheck.",
            code=ErrorCode.CHECK_FAILED,
        )


def _is_bank_active(plc_client: PlcClient, bank: list[int]) -> bool:
    # The staging bank is never read in a frame of the header's length, so a delayed reply to that
    # read cannot be mistaken for the active header.
    return (
        read_bank_header(plc_client, "live") == bank[:BANK_HEADER_WORDS]
        and plc_client.read_registers("live", BANK_HEADER_WORDS) == bank[BANK_HEADER_WORDS:]
    )


def _abort_upload(
    plc_client: PlcClient,
    old_settings: SettingsBank | None,
    new_settings: SettingsBank,
    error: CheckError,
) -> None:
    """Cancel a pending commit, and raise `error` unless `new_settings` have become active."""
    bank = encode_for_plc(plc_client, new_settings)
    outcome = (
        "Not confirmed: the PLC runs either all its old settings or all of version "
        f"{new_settings.version},\n"
        "and may still switch when the cycle ends. `patterncc monitor` shows which."
    )
    with suppress(CheckError, KeyboardInterrupt, CancelledError):
        _invalidate_staged_bank(plc_client, bank)
        if _is_bank_active(plc_client, bank):
            return
        active = read_active_settings(plc_client)
        if active is None:
            outcome = "The PLC has no settings."
        elif (
            old_settings
            and active.version == old_settings.version
            and active.has_same_words(old_settings)
        ):
            outcome = f"The PLC still runs its old settings, version {active.version}."
        elif not active.has_same_words(new_settings):
            outcome = f"The PLC runs version {active.version}, which another upload put there."
    hint = f"{error.remedy}\n{outcome}".strip()
    raise CheckError(error.cause, hint, code=error.code, parameter=error.parameter) from error


def _invalidate_staged_bank(plc_client: PlcClient, bank: list[int]) -> None:
    """Corrupt the staged checksum if `bank` is staged. Leave another upload's bank unchanged."""
    if plc_client.read_registers("inbox") == bank:
        plc_client.write_registers("inbox", [bank[0] ^ 1])
        plc_client.flush_writes()
        if plc_client.read_registers("inbox") == bank:
            raise CheckError(
                "the staged settings could not be invalidated", code=ErrorCode.UNCONFIRMED
            )
