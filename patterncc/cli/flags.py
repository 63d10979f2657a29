"""The command-line flag of each API parameter that a message can name."""

# Parameters whose flag is not the parameter's name with dashes.
_IRREGULAR_FLAGS = frozendict(
    a="-a",
    columns="--column",
    faults="--fault",
    folder="-o",
    output="-o",
    seconds="--time",
    sensors="--sensor",
    source="--from",
)


def format_flag(name: str, value: object) -> str:
    """Return the flag that sets the API parameter `name`, followed by `value` if it takes one."""
    flag = _IRREGULAR_FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{flag.removeprefix('--')}"
    if isinstance(value, dict):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    text = str(value)
    return f'{flag} "{text}"' if " " in text else f"{flag} {text}"
