"""Tests the cutting of logs of every format into cycles."""

import re
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patterncc.api.cycling import LogOptions, cut_cycles
from patterncc.data.tables.reader import read_table
from patterncc.data.tables.sensor_columns import to_frame, to_labelled_cycles
from patterncc.process_models import bioreactor
from patterncc.support.diagnostics import InputError
from tests.data import scada
from tests.data.plants import make_plant_toml

LOG_START = datetime(2026, 4, 13, 13, 0, 0)
# The valve opens at seconds 2, 12 and 22, and the pressure in bar is a hundredth of the second.
POLLS = [(second, int(second % 10 in (2, 3, 4, 5)), second / 100) for second in range(30)]
EXPECTED_READINGS = [[0.03, 0.04, 0.05], [0.13, 0.14, 0.15], [0.23, 0.24, 0.25]]


def format_log(header="time,Valve,Ps", row="{t},{valve},{ps}", start_time=LOG_START, polls=POLLS):
    lines = [header]
    for second, valve, ps in polls:
        time = start_time + timedelta(seconds=second)
        unix_seconds = (time - datetime(1970, 1, 1)).total_seconds()
        times = {
            "t": time,
            "ms": int(unix_seconds * 1000),
            "serial": unix_seconds / 86_400 + 25_569,
        }
        lines.append(row.format(valve=valve, on=bool(valve), ps=ps, **times))
    return "\n".join(lines) + "\n"


LONG_LOG = format_log("time,tag,value,quality", "{t},Valve,{valve},Good\n{t},Ps,{ps},Good")


@pytest.fixture
def cut_logs(tmp_path):
    def write_and_cut(*texts, diary=None, **options):
        (tmp_path / "logs").mkdir(exist_ok=True)
        for index, text in enumerate(texts):
            (tmp_path / f"logs/{index}.csv").write_bytes(
                text.encode() if isinstance(text, str) else text
            )
        if diary:
            (tmp_path / "diary.csv").write_text(diary, encoding="utf-8")
        options = LogOptions(**{"samples": 3, **options})
        return cut_cycles(tmp_path / "logs", None, options, diary=diary and tmp_path / "diary.csv")

    return write_and_cut


def get_readings(result):
    return result.frame[["Ps1", "Ps2", "Ps3"]].to_numpy().tolist()


TIMESTAMP_FORMATS = [
    *("{t:%Y-%m-%dT%H:%M:%S}+02:00", "{t:%Y-%m-%dT%H:%M:%S}.000000000Z", "{t:%Y/%m/%d/%H:%M:%S}"),
    *("{t:%d.%m.%Y %H:%M:%S}", "{t:%d/%m/%Y %H:%M:%S}", "4/13/2026 {t:%I:%M:%S %p}"),
    *("13 Apr 2026 {t:%H:%M:%S}", "{t:%Y%m%d%H%M%S}", "{ms}", "{serial}"),
    *(
        "{t:%Y-%m-%d} 오후 {t:%I:%M:%S}",
        "{t:%d/%m/%Y %I:%M:%S}\u202fp.\xa0m.",
        "DT#{t:%Y-%m-%d-%X}",
    ),
]
LOGS_BY_FORMAT = {
    **{
        timestamp_format: format_log(row=timestamp_format + ",{valve},{ps}")
        for timestamp_format in TIMESTAMP_FORMATS
    },
    "long": LONG_LOG,
    "long, a tag at a time": "\n".join(
        sorted(LONG_LOG.splitlines(), key=lambda line: "tVP".index(line.split(",")[1][0]))
    ),
    "newest first": format_log(polls=POLLS[::-1]),
    "switch words": format_log(row="{t},{on},{ps}"),
    "bars": format_log().replace(",", "|"),
    "a second time": format_log("time,received,Valve,Ps", "{t},2026-04-14 {t:%X},{valve},{ps}"),
    "a second time, long": format_log(
        "received,time,tag,value",
        "2026-04-14 {t:%X},{t},Valve,{valve}\n2026-04-14 {t:%X},{t},Ps,{ps}",
    ),
    "a device for each tag": format_log(
        "time,device,tag,value", "{t},PLC1,Valve,{valve}\n{t},PLC2,Ps,{ps}"
    ),
    "paired, with Value Y": format_log(
        "Valve Time,Valve Value Y,Ps Time,Ps Value Y", "{t},{valve},{t},{ps}"
    ),
    "day numbers, with days between rows": format_log(
        row="{serial},{valve},{ps}", polls=[(-500_000, 0, 0.5), *POLLS]
    ),
    "header repeated": format_log(polls=POLLS[:14]) + format_log(polls=POLLS[14:]),
    "half-written last line": LONG_LOG + '"2026-04-13 13:0',
    "Weintek": format_log(
        '"Date","Time","Millisecond","Valve","Ps"', '"{t:%Y/%m/%d}","{t:%X}","0","{valve}","{ps}"'
    ),
    "FactoryTalk": format_log(
        "Date,Time,Millitm,Tagname,Value,Status",
        "{t:%Y-%m-%d},{t:%X},  0,Valve,{valve},\n{t:%Y-%m-%d},{t:%X},  0,Ps,{ps},",
    ),
    "Ignition": format_log(
        '"#NAMES"\n"t_stamp","Valve","Ps"\n"#TYPES"\n"date","I","D"\n"#ROWS","30"'
    ),
    "AVEVA": format_log(
        "DateTime,TagName,Value,Quality,OPCQuality", "{t},Valve,{valve},0,192\n{t},Ps,{ps},0,192"
    ),
    "WinCC archive": format_log(
        "TagId,TagName,TimeStamp,DataSource,Value,Quality",
        "1,Valve,{t}.000000000,1,{valve},128\n2,Ps,{t}.000000000,1,{ps},128",
    ),
    "WinCC trend": format_log(
        '"Valve Time";"Valve ValueY";"Ps Time";"Ps ValueY";"Spare Time";"Spare ValueY"',
        "{t:%d.%m.%Y %X};{valve};{t:%d.%m.%Y %X};{ps};;",
    ).encode("utf-16"),
}


@pytest.mark.parametrize("format_name", LOGS_BY_FORMAT)
def test_every_log_format_gives_the_same_cycles(cut_logs, format_name):
    result = cut_logs(LOGS_BY_FORMAT[format_name])
    assert get_readings(result) == EXPECTED_READINGS
    assert result.frame["start_time"][1] == "2026-04-13 13:00:12"
    assert result.frame["day"][1] == "2026-04-13"


def test_files_may_overlap_and_come_in_any_order(cut_logs):
    assert (
        get_readings(
            cut_logs(format_log(polls=POLLS[8:]), format_log(polls=POLLS[:20]), "time,Valve,Ps\n")
        )
        == EXPECTED_READINGS
    )


def test_the_last_value_is_held_and_never_interpolated(cut_logs):
    polls = [(0, 0, 0.5), (10, 1, ""), (11.001, "", 0.7), (13, "", 0.9), (99, 0, "")]
    assert get_readings(cut_logs(format_log(polls=polls))) == [[0.5, 0.7, 0.9]]


def test_noise_about_the_threshold_starts_no_cycle(cut_logs):
    levels = [0, 0, 0.11, 0.09, 0.2, 0.2, 0.2, 0.09, 0.11, 0, 0, 0, 0, 0.3, 0.4, 0.5, 0.6]
    text = format_log(
        "time,Ps", "{t},{ps}", polls=[(index, 0, level) for index, level in enumerate(levels)]
    )
    assert get_readings(cut_logs(text, start="Ps", threshold=0.1)) == [
        [0.09, 0.2, 0.2],
        [0.4, 0.5, 0.6],
    ]


WINCC_LOG = format_log("VarName,TimeString,VarValue,Validity", "Valve,{t},{valve},1\nPs,{t},{ps},1")


@pytest.mark.parametrize(
    ("text", "cycle_number", "reason"),
    [
        (LONG_LOG.replace("0.14,Good", "0.14,Bad"), 2, "sample 2 of Ps has bad quality"),
        (LONG_LOG.replace("0.14,Good", "0.1"), 2, "sample 2 of Ps has bad quality"),
        (format_log().replace("0.14\n", "\n"), 2, "sample 2 of Ps has bad quality"),
        (
            WINCC_LOG.replace("0.13,1", "0.13,1\n$RT_OFF$,2026-04-13 13:00:13.5,0,2").replace(
                "Ps,2026-04-13 13:00:14", "Other,2026-04-13 13:00:14"
            ),
            2,
            "logger had stopped",
        ),
        (format_log(polls=POLLS[:13] + POLLS[17:]), 2, "sample 3 of Ps is over 2.5 s old"),
        (format_log(polls=POLLS[:8] + POLLS[13:]), 2, "began during a gap"),
        (format_log(polls=POLLS[3:]), 1, "already on"),
        (format_log(polls=POLLS[:24]), 3, "log ends before"),
        (format_log().replace(",1,0.23", ",0,0.23"), 3, "next cycle began"),
        (LONG_LOG.replace(":11,Valve,0,Good", ":11,Valve,0,Bad"), 2, "no good value just before"),
    ],
    ids=lambda value: "" if "\n" in str(value) else None,
)
def test_an_unreliable_cycle_is_dropped_with_its_reason(cut_logs, text, cycle_number, reason):
    result = cut_logs(text, start="Valve", sensors={"Ps": "Ps"})
    assert [cycle.cycle for cycle in result.dropped] == [cycle_number]
    assert reason in result.dropped[0].reason
    assert cycle_number not in result.frame["cycle"].tolist()


@pytest.mark.parametrize(
    ("header", "row", "bad_flag"),
    [
        ("tag,value,StatusCode", "Valve,{valve},0\n{t},Ps,{ps},0", "2147483648"),
        ("tag,value,Flags", "Valve,{valve},Good (192)\n{t},Ps,{ps},Good (192)", "Bad (0)"),
        ("tag,value,Q", "Valve,{valve},192\n{t},Ps,{ps},192", "24"),
        ("Valve,Ps,Status", "{valve},{ps},Good", "Bad"),
        ("Valve,Ps,Ps_Q", "{valve},{ps},192", "0"),
        ("Valve,Ps (bar),Ps Quality", "{valve},{ps},192", "0"),
        ("Valve,Quality,Ps,Quality", "{valve},192,{ps},192", "0"),
    ],
)
def test_a_quality_column_is_detected_under_any_name(cut_logs, header, row, bad_flag):
    text = re.sub(r"0\.14,.*", f"9.9,{bad_flag}", format_log(f"time,{header}", "{t}," + row))
    assert get_readings(cut_logs(text, start="Valve", sensors={"Ps": "Ps"})) == [
        EXPECTED_READINGS[0],
        EXPECTED_READINGS[2],
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("tag,value", "Batch,007\n{t},Valve,{valve}\n{t},Ps,{ps}"),
        ("tag,value,batch", "Valve,{valve},007\n{t},Ps,{ps},007"),
        ("Valve,Ps,Batch", "{valve},{ps},007"),
    ],
)
def test_a_batch_name_keeps_its_leading_zeros(cut_logs, header, row):
    result = cut_logs(format_log(f"time,{header}", "{t}," + row))
    assert (
        result.frame["batch"].tolist() == ["007"] * 3 and get_readings(result) == EXPECTED_READINGS
    )


TWO_MACHINE_LOG = format_log("time,Reactor,Valve,Ps", "{t},R2,{valve},{ps}\n{t},R1,{valve},9{ps}")
SHARED_DIARY = "from,to,fault,reactor\n2026-04-13,,clog,R1\n2026-04-13 13:00:20,,leak,R2\n"


@pytest.mark.parametrize("text", [TWO_MACHINE_LOG, format_log()])
def test_one_machine_is_selected_from_files_that_cover_several(cut_logs, text):
    result = cut_logs(text, diary=SHARED_DIARY, machine="r2")
    assert get_readings(result) == EXPECTED_READINGS and result.frame["label"].tolist() == [
        "",
        "",
        "leak",
    ]


def test_a_time_column_named_utc_is_read_as_utc(cut_logs):
    result = cut_logs(format_log("UTC Time,Valve,Ps"), time_zone="Europe/Madrid")
    assert result.frame["start_time"][0] == "2026-04-13 15:00:02"


AMBIGUOUS_DATE_LOG = format_log(row="03/04/2026 {t:%X},{valve},{ps}")


@pytest.mark.parametrize(
    ("texts", "options", "message_pattern"),
    [
        ([AMBIGUOUS_DATE_LOG], {}, "(?s)ambiguous.*date_order='dmy'"),
        ([format_log(row="26/04/13 {t:%X},{valve},{ps}")], {}, "ambiguous"),
        ([format_log(row="{t:%Y-%m-%d %H:%M},{valve},{ps}")], {}, "no seconds"),
        ([format_log(row="{serial:.5f},{valve},{ps}")], {}, "too few decimals"),
        ([format_log().replace("13:00:07", "13:0O:07")], {}, r"(?s)cannot read the time.*csv:9"),
        ([format_log().replace("0.07", "low")], {}, r'(?s)"low".*csv:9'),
        ([format_log(), format_log().replace(",0.", ",1.")], {}, "two different records"),
        ([LONG_LOG.replace("Good", "7")], {"start": "Valve", "sensors": {"P": "Ps"}}, "`good`"),
        ([TWO_MACHINE_LOG], {}, "(?s)several machines: R1, R2.*`machine`"),
        (
            [TWO_MACHINE_LOG.replace("Reactor", "Where")],
            {},
            "(?s)2 readings at each time.*`machine`",
        ),
        ([TWO_MACHINE_LOG], {"machine": "R3"}, 'no row of the logs is about the machine "R3"'),
        ([format_log()], {"machine": "R1"}, "columns={'machine': 'NAME'}"),
        ([format_log()], {"diary": SHARED_DIARY}, "several machines"),
        (
            [format_log("sent,got,Valve,Ps", "{t},2026-04-14 {t:%X},{valve},{ps}")],
            {},
            "columns={'time': 'NAME'}",
        ),
        (
            [format_log("Date,Time,Valve,Ps", "{t:%Y%m%d,%H%M%S},{valve},{ps}")],
            {},
            "numbers, not times of day",
        ),
        ([format_log(row="{t:%d/%m/%Y %I:%M:%S} μμ,{valve},{ps}")], {}, "cannot read the time"),
        ([format_log()], {"diary": "from,to,fault\n2026-04-12 22:00,06:00,a\n"}, "another day"),
        ([format_log()], {"start": "Valv"}, 'Did you mean "Valve"'),
        ([format_log()], {"start": "Ps", "sensors": {"P": "Ps"}}, "`threshold`"),
        ([format_log()], {"samples": None}, "`samples`"),
        ([format_log()], {"time_zone": "Madrid"}, "not a time zone"),
        ([format_log("time,Signed,Signed")], {}, '"#2" and "#3"'),
        (
            [format_log(row="{ms},{valve},{ps}")],
            {"diary": "from,to,fault\n2026-04-13,,x\n"},
            "`time_zone`",
        ),
        (
            [format_log()],
            {"diary": "from,to,fault\n2026-04-13,,a\n2026-04-01,,b\n"},
            'both "a" and "b"',
        ),
        ([format_log()], {"diary": "from,to,fault\n03/04/2026,,a\n"}, "ambiguous"),
        ([format_log()], {"diary": "from,to,fault\nEaster,,a\n"}, 'cannot read "Easter"'),
    ],
)
def test_ambiguous_or_invalid_input_is_rejected_with_a_hint(
    cut_logs, texts, options, message_pattern
):
    with pytest.raises(InputError, match=message_pattern):
        cut_logs(*texts, **options)


@pytest.mark.parametrize(
    ("text", "flags", "expected_hint"),
    [
        (AMBIGUOUS_DATE_LOG, [], "Give --date-order dmy, mdy or ymd"),
        (TWO_MACHINE_LOG.replace("Reactor", "Where"), [], "--column machine=NAME and --machine."),
        (format_log(), ["--start", "Valv"], "--sensor NAME=TAG."),
    ],
    ids=["value", "mapping", "sensor"],
)
def test_the_command_names_its_flags_in_hints(cli, tmp_path, text, flags, expected_hint):
    (path := tmp_path / "log.csv").write_text(text)
    outcome = cli("cycles", path, "--samples", 3, "-o", tmp_path / "out.csv", *flags)
    assert outcome.status == 2 and expected_hint in outcome.stderr


@pytest.mark.parametrize(("order", "day"), [("dmy", "2026-04-03"), ("mdy", "2026-03-04")])
def test_the_date_order_can_be_configured(cut_logs, order, day):
    assert set(cut_logs(AMBIGUOUS_DATE_LOG, date_order=order).frame["day"]) == {day}


def test_the_date_order_is_detected_from_a_later_file(cut_logs):
    days = cut_logs(AMBIGUOUS_DATE_LOG, AMBIGUOUS_DATE_LOG.replace("03/04", "03/14")).frame["day"]
    assert set(days) == {"2026-03-04", "2026-03-14"}


def test_columns_and_tags_can_be_named_by_position(cut_logs):
    assert (
        get_readings(cut_logs(format_log("time,Signed,Signed"), start="#2", sensors={"Ps": "#3"}))
        == EXPECTED_READINGS
    )
    renamed_log = LONG_LOG.replace("time,tag,value", "when,what,how much")
    assert (
        get_readings(cut_logs(renamed_log, columns={"tag": "#2", "value": "how much"}))
        == EXPECTED_READINGS
    )


def test_a_diary_supports_date_only_entries_open_entries_and_label_variants(cut_logs):
    diary = "From;To;Fault\n12.04.2026;12.04.2026;leak\n13.04.2026 13:00:20;;Leak.\n"
    earlier_log = format_log(start_time=LOG_START - timedelta(days=1))
    assert cut_logs(earlier_log, format_log(), diary=diary).frame["label"].tolist() == [
        *["leak"] * 3,
        "",
        "",
        "leak",
    ]


@pytest.mark.parametrize(
    "diary",
    [
        "From,Time,To,Time2,Fault\n2026-04-13,13:00:10,2026-04-13,13:00:20,leak",
        "Start time,Start date,End time,End date,Fault\n13:00:10,2026-04-13,13:00:20,,leak",
        "Date,From,To,Fault\n2026-04-13,13:00:10,13:00:20,leak",
        "From,To,Status,Problem\n2026-04-13 13:00:10,13:00:20,closed,leak",
        "From,To,Status\n2026-04-13 13:00:10,2026-04-13 13:00:20,leak",
    ],
)
def test_all_diary_layouts_give_the_same_labels(cut_logs, diary):
    assert cut_logs(format_log(), diary=diary).frame["label"].tolist() == ["", "leak", ""]


@pytest.mark.parametrize("encoding", ["utf9", "hex", "utf-8"])
def test_a_wrong_encoding_is_named_in_the_error(cli, tmp_path, encoding):
    (path := tmp_path / "log.csv").write_bytes(format_log("time,Valve,압력").encode("cp949"))
    command = ("cycles", path, "--samples", 3, "-o", tmp_path / "out.csv", "--encoding")
    refused = cli(*command, encoding)
    assert refused.status == 2 and f'cannot be read as "{encoding}"' in refused.stderr
    assert cli(*command, "CP949").status == 0
    assert "압력1" in (tmp_path / "out.csv").read_text(encoding="utf-8")


def test_the_command_takes_its_tags_and_settings_from_the_plant(cli, tmp_path):
    extra = '[log]\nstart = "Valve"\nbatch = "Lot"\ndate_order = "dmy"\n'
    sensors = ('Ps\ntag = "PT 101"', 'Mode\nonce = true\nvalues = ["push", "rest"]')
    (tmp_path / "plant.toml").write_text(make_plant_toml(*sensors, extra_toml=extra))
    text = format_log(
        "time,Valve,PT 101,Lot,Mode", "03/04/2026 {t:%X},{valve},{ps},007,push", polls=POLLS[:24]
    )
    (tmp_path / "log.csv").write_text(text)
    arguments = ["--plant", tmp_path / "plant.toml", "--otherwise", "normal", "--json"]
    outcome = cli("cycles", tmp_path / "log.csv", "-o", tmp_path / "out.csv", *arguments)
    assert outcome.json["cycles"] == 2
    assert outcome.json["dropped"][0]["start_time"] == "2026-04-03 13:00:22"
    assert (tmp_path / "out.csv").read_text().splitlines()[:2] == [
        "cycle,start_time,day,batch,Ps1,Ps2,Ps3,Mode,label",
        "1,2026-04-03 13:00:02,2026-04-03,007,0.03,0.04,0.05,push,normal",
    ]


def test_whitespace_in_a_fault_name_is_normalized(cut_logs):
    diary = 'from,to,fault\n2026-04-13,,"line\xa0leak,\nsmall"\n'
    assert cut_logs(format_log(), diary=diary).frame["label"][0] == "line leak, small"


def test_an_empty_diary_labels_no_cycle(cut_logs):
    result = cut_logs(format_log(), diary="from,to,fault\n")
    assert result.frame["label"].tolist() == [""] * 3
    assert "The diary labels 0 of 3 cycles." in result.notes


def test_a_project_directory_needs_no_options(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(format_log())
    (tmp_path / "diary.csv").write_text("from,to,fault\n2026-04-13 13:00:20,ongoing,leak\n")
    command = ("cycles", "log.csv", "-o", "out.csv", "--diary", "diary.csv")
    assert "give --otherwise normal" in cli(*command, "--samples", 3).stderr
    (tmp_path / "plant.toml").write_text(
        make_plant_toml("Ps", extra_toml='[log]\notherwise = "normal"\n')
    )
    assert "--otherwise" not in cli(*command).stderr
    assert pd.read_csv("out.csv")["label"].tolist() == ["normal", "normal", "leak"]
    assert cli(*command[:4]).status == 0 and "label" not in pd.read_csv("out.csv")


def assert_round_trip(cut_logs, cycles, labels, shape, transition_time, zone):
    recording = scada.record_cycles(cycles, transition_time)
    diary = scada.format_diary_csv(recording.start_times, labels, include_utc_offsets=bool(zone))
    text = scada.LOG_ENCODERS[shape](recording.rows)
    result = cut_logs(text, diary=diary, start="Valve", samples=cycles.last_sample, time_zone=zone)
    expected = to_frame(cycles)
    pd.testing.assert_frame_equal(result.frame[expected.columns], expected)
    assert result.frame["label"].tolist() == labels.tolist()
    lag = pd.to_datetime(result.frame["start_time"], format="ISO8601") - scada.to_wall_time(
        recording.start_times
    )
    assert lag.dt.total_seconds().between(0, 0.26).all()


@pytest.mark.parametrize("shape", scada.LOG_ENCODERS)
@pytest.mark.parametrize(
    ("transition_time", "zone"),
    [
        (scada.DST_END, scada.TIME_ZONE),
        (scada.DST_END, None),
        (scada.DST_START, scada.TIME_ZONE),
    ],
)
def test_simulated_cycles_round_trip_across_a_dst_transition(
    cut_logs, shape, transition_time, zone
):
    cycles = bioreactor.simulate_cycles(cycle_count=100, run_count=1).cycles
    assert_round_trip(
        cut_logs, cycles, np.array(["a"] * 3 + ["b"] * 97), shape, transition_time, zone
    )


@pytest.mark.parametrize("shape", scada.LOG_ENCODERS)
def test_real_hydraulic_cycles_round_trip(cut_logs, shared, shape):
    dataset = to_labelled_cycles(read_table(shared / "data/cycles/hydraulic_valve.csv.gz"))
    indices = np.arange(200, 400)
    assert_round_trip(
        cut_logs,
        dataset.cycles.select_cycles(indices),
        dataset.labels[indices],
        shape,
        scada.DST_END,
        scada.TIME_ZONE,
    )


def test_without_a_zone_the_cycle_in_which_clocks_go_forward_is_dropped(cut_logs):
    rows = scada.record_cycles(
        bioreactor.simulate_cycles(cycle_count=20, run_count=1).cycles, scada.DST_START
    ).rows
    result = cut_logs(scada.encode_wide_log(rows), samples=70)
    assert [(cycle.cycle, "`time_zone`" in cycle.reason) for cycle in result.dropped] == [
        (11, True)
    ]


def test_cycles_in_a_repeated_hour_are_distinct_but_get_no_diary_label(cut_logs):
    single_cycle_log = format_log(start_time=datetime(2026, 10, 25, 2, 30), polls=POLLS[:10])
    result = cut_logs(
        single_cycle_log + single_cycle_log, diary="from,to,fault\n2026-10-25 02:15,,leak\n"
    )
    assert result.frame["start_time"].tolist() == ["2026-10-25 02:30:02"] * 2
    assert result.frame["label"].tolist() == ["", ""]


def test_a_real_wincc_export_is_timed_by_its_day_count(cut_logs, shared):
    text = (shared / "logs/wincc-panel-MainArchive0.csv").read_bytes()
    result = cut_logs(text, start="Tag2", threshold=150, period=5.1, sensors={"Ps": "Tag6"})
    assert result.frame["start_time"][0] == "2023-02-10 17:45:39.735"  # printed as 5:45:40 PM
    assert get_readings(result)[0] == [6479, 6487, 6497]


def test_a_real_twincat_export_uses_a_separate_time_column_for_each_sample_rate(cut_logs, shared):
    text = (shared / "logs/twincat-scope-decimal-comma.csv").read_bytes()
    sensors = {"Ps": "func_OS", "Slow": "func_freesample"}
    result = cut_logs(
        text, start="var_BIT", period=0.002, sensors=sensors, time_zone="Europe/Berlin"
    )
    assert result.frame.iloc[0, 1:].tolist() == [
        *("2022-05-02 15:56:24.377", "2022-05-02"),
        *(3, 5, 7, 2, 2, 7),
    ]


EDITS = st.tuples(st.integers(0, 700), st.integers(0, 30), st.text('\n,;"09:-Z é', max_size=3))


@settings(max_examples=120)
@example("", [])
@example(LONG_LOG, [])
@given(
    st.sampled_from([content for content in LOGS_BY_FORMAT.values() if isinstance(content, str)]),
    st.lists(EDITS, max_size=3),
)
def test_a_damaged_log_gives_complete_cycles_or_an_input_error(tmp_path_factory, text, edits):
    for offset, deleted_count, inserted_text in edits:
        text = text[:offset] + inserted_text + text[offset + deleted_count :]
    path = tmp_path_factory.getbasetemp() / "fuzz-log.csv"
    path.write_bytes(text.encode())
    try:
        frame = cut_cycles(path, options=LogOptions(samples=3)).frame
    except InputError as error:
        is_valid_outcome = error.cause and error.remedy
    else:
        is_valid_outcome = len(frame) and not frame.isna().any(axis=None)
    assert is_valid_outcome
