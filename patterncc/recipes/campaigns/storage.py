"""Reads, saves and locks campaign files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from patterncc.recipes.campaigns.campaign_file import format_campaign, parse_campaign
from patterncc.recipes.campaigns.model import Campaign
from patterncc.support.diagnostics import CheckError, ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike, read_bytes, read_text, write_file

LOCK_TIMEOUT = 20  # seconds


def read_campaign(path: PathLike) -> Campaign:
    """Read a campaign, with its set-up and all of its trials.

    Args:
        path: The campaign file.
    """
    return parse_campaign(read_text(path), str(path))


def save_campaign(campaign: Campaign, path: PathLike) -> Campaign:
    """Write `campaign` only if its text can be parsed again, and return the parsed campaign."""
    text = format_campaign(campaign)
    saved_campaign = parse_campaign(text, str(path))
    write_file(path, text, ".toml")
    return saved_campaign


def save_new_campaign(campaign: Campaign, path: PathLike) -> Campaign:
    """Save `campaign`. Raise InputError if `path` exists."""
    with lock_campaign(path):
        if Path(path).exists():
            raise InputError(
                "the file exists already",
                "Choose another name, so that no trials are lost.",
                SourceLocation(str(path)),
                code=ErrorCode.OVERWRITE_REFUSED,
                parameter="path",
            )
        return save_campaign(campaign, path)


@contextmanager
def lock_campaign(path: PathLike) -> Iterator[None]:
    """Hold an exclusive lock on `path`. The operating system releases it if the process dies."""
    resolved_path = Path(path).resolve()
    lock_path = resolved_path.parent / f".{resolved_path.name}.lock"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_path, LOCK_TIMEOUT))
        except Timeout:
            raise CheckError(
                "another command is working on this campaign",
                "Try again when it has finished.",
                SourceLocation(str(path)),
                code=ErrorCode.TIMEOUT,
            ) from None
        except OSError as error:
            raise InputError(
                f"cannot lock the campaign: {error.strerror}",
                "Check that its directory can be written.",
                SourceLocation(str(path)),
                code=ErrorCode.FILE_ACCESS,
            ) from None
        yield


@contextmanager
def edit_campaign(path: PathLike) -> Iterator[Campaign]:
    """Lock the campaign file `path`, and yield its campaign."""
    read_bytes(path)  # fails first for a mistyped name, so that no lock file is created
    with lock_campaign(path):
        yield read_campaign(path)
