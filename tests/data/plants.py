"""Builds small plant files for the tests of tables and logs."""

_FIRST_ADDRESS = 4980
_ANALOG_KEYS = 'unit = "bar"\nrange = [-1, 3]\ncounts = [0, 4000]\n'
_PLC_SECTION = '[plc]\nstart = "P0000"\nverdict = "D3400"\n'


def make_plant_toml(*sensor_specs, sample_count=3, extra_toml=""):
    """Return a plant whose analog sensors have 0.001 bar per count.

    Each of `sensor_specs` is a sensor name, optionally followed by lines of TOML keys.
    """
    sections = [f"[cycle]\nsamples = {sample_count}\nperiod = 1\n"]
    for address, spec in enumerate(sensor_specs, _FIRST_ADDRESS):
        name, _, keys = spec.partition("\n")
        sections.append(f'[[sensor]]\nname = "{name}"\n{keys}\naddress = "D{address}"\n')
        if "values" not in keys:
            sections.append(_ANALOG_KEYS)
    return "".join([*sections, _PLC_SECTION, extra_toml])
