"""Tests the reading of tables in the formats that users save."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patterncc.data.tables.reader import read_table
from patterncc.data.tables.sensor_columns import to_labelled_cycles
from patterncc.support import csv_writer
from patterncc.support.diagnostics import InputError

HEADER = "Ps1,Ps2,Ps3,rpm,label\n"
FIRST_ROW, SECOND_ROW = "0.131,0.14,-0.02,1500,100\n", "0.125,,0.03,1234.5,None\n"
CLEAN_CSV = HEADER + FIRST_ROW + SECOND_ROW
GERMAN_CSV = CLEAN_CSV.replace(",", ";").replace(".", ",")


def make_workbook(**sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


WORKBOOK_ROWS = [
    HEADER.strip().split(","),
    [0.131, 0.14, -0.02, 1500, 100],
    [0.125, None, 0.03, 1234.5, "None"],
]
CONTENTS_BY_FORMAT = {
    "clean": CLEAN_CSV,
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "semicolons and decimal commas": GERMAN_CSV,
    "tabs in UTF-16": GERMAN_CSV.replace(";", "\t").encode("utf-16"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN_CSV.replace("\n", "\r"),
    "thousands points": GERMAN_CSV.replace("1500", "1.500").replace("1234", "1.234"),
    "thousands commas": CLEAN_CSV.replace("1500", '"1,500"').replace("1234.5", '"1,234.5"'),
    "thousands spaces": GERMAN_CSV.replace("1500", "1\u00a0500"),
    "title": "Rig 2, April\n\n" + CLEAN_CSV,
    "title over semicolons": "Rig 2, April\nBy day, and by night\n" + GERMAN_CSV,
    "separator line": "sep=;\n" + GERMAN_CSV,
    "units": HEADER + "bar,bar,bar,[1/min],\n" + FIRST_ROW + SECOND_ROW,
    "empty rows": HEADER + "\n" + FIRST_ROW + "  \n,,,,\n" + SECOND_ROW + ",,,,\n",
    "repeated header": HEADER + FIRST_ROW + HEADER + SECOND_ROW,
    "the heading's unit in a cell": CLEAN_CSV.replace("rpm", "n (rpm)").replace("1500", "1500 rpm"),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "row numbers": f",{HEADER}0,{FIRST_ROW}1,{SECOND_ROW}",
    "typographic minus": CLEAN_CSV.replace("-", "−"),
    **{
        word: CLEAN_CSV.replace(",,", f",{word},")
        for word in ("NA", "n/a", "?", "-", "NULL", "#N/A")
    },
    "workbook": make_workbook(
        Notes=[["About", "this"], ["Rig", "two"]], Data=[["Title"], [], *WORKBOOK_ROWS]
    ),
    "ARFF": "% note\n@RELATION r\n"
    + "".join(f"@attribute {name} numeric\n" for name in WORKBOOK_ROWS[0][:-1])
    + f"@attribute label {{100,None}}\n@data\n{FIRST_ROW}{SECOND_ROW.replace(',,', ',?,')}",
}


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return write_and_read


@pytest.mark.parametrize("format_name", CONTENTS_BY_FORMAT)
def test_every_file_format_gives_the_same_readings_and_labels(read_content, format_name):
    labelled = to_labelled_cycles(read_content(CONTENTS_BY_FORMAT[format_name]))
    pressure, speed = labelled.cycles.series
    np.testing.assert_array_equal(
        pressure.readings.T, [[0.131, 0.14, -0.02], [0.125, np.nan, 0.03]]
    )
    assert speed.readings.tolist() == [[1500, 1234.5]]
    assert labelled.labels.tolist() == ["100", "None"]


@pytest.mark.parametrize(
    ("content", "expected_text", "line"),
    [
        (CLEAN_CSV + "\n0.1,0.2,0.3,fast,1\n", '"fast" in the column "rpm"', 5),
        (CLEAN_CSV + '0.1,0.2,0.3,1,"a\nb"\n0.1,Bad,0.3,1,1\n', '"Bad" in the column "Ps2"', 6),
        (HEADER + "0.1,Bad,0.3,1,1\n", '"Bad" in the column "Ps2"', 2),
        ("p,label\n0.13 bar,a\n0.14 bar,b\n", '"0.13 bar" in the column "p"', 2),
        (CLEAN_CSV + "0.1,inf,0.3,1,1\n", "infinity", 4),
        ("a;b;label\n1,234;5;x\n2,500;6;y\n", "could mean 1.234 or 1234", 2),
        ("a;b;label\n4,125;2;x\n4;11.5;y\n", "could mean 4.125 or 4125", 2),
        ("a (g);b;label\n4,125 g;2;x\n4;11.5;y\n", "could mean 4.125 or 4125", 2),
        ("a (g),label\n4 g,x\n5 mg,y\n", '"5 mg" in the column', 3),
        ("a;b;label\n1.234;5;x\n2.500;6;y\n", "could mean 1.234 or 1234", 2),
        (CLEAN_CSV + "0.1,0.2", "has 2 cells", 4),
        (HEADER + "0.1,0.3,1500,1\n" + FIRST_ROW, "has 4 cells", 2),
        (CLEAN_CSV + "0.1,0,2,0.3,1,1\n", "more cells", 4),
        (HEADER + FIRST_ROW * 99 + FIRST_ROW.strip() + FIRST_ROW, "more cells", 101),
        (CLEAN_CSV + '0.1,0.2,0.3,1,"leak\n', "never closed", 4),
        ("a,a,label\n1,2,x\n", '2 columns are named "a"', 1),
        (FIRST_ROW * 2, "no header", 1),
        ("trial,x,label\n1,2,3\n2,3,4\nTotal,5,7\n", "is a summary of", 4),
        ("x,label\n1,leak\n2,leak\n3,Leak\n", '"Leak" is also written "leak"', 4),
        ("@relation r\n@attribute a numeric\n@data\nlow\n", "ARFF", 4),
        (make_workbook(Data=[*WORKBOOK_ROWS, [0.1, "low", 0.3, 1, 1]]), '"low"', 4),
        ('a,b,label\n1.234,0.5,x\n"0,5",0.5,x\n', "could mean", 2),
        (make_workbook(April=WORKBOOK_ROWS, May=WORKBOOK_ROWS), 'continues in the sheet "May"', 0),
        (make_workbook(Data=WORKBOOK_ROWS)[:999], "cannot read the workbook", 0),
        (gzip.compress(CLEAN_CSV.encode())[:-9], "damaged", 0),
        (HEADER, "no rows", 0),
        ("", "empty", 0),
        (bytes(range(256)), "not a text file", 0),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_invalid_table_is_rejected_with_its_line_number(
    read_content, content, expected_text, line
):
    with pytest.raises(InputError) as error_info:
        to_labelled_cycles(read_content(content))
    assert expected_text in error_info.value.cause
    assert error_info.value.place.line == line
    assert error_info.value.remedy


def test_a_decimal_comma_late_in_the_file_resolves_earlier_ambiguous_numbers(read_content):
    table = read_content("a;b\n" + "1,234;1\n" * 200 + "1,234;0,5\n")
    assert set(table.parse_numbers("a")) == {1.234}


def test_text_cells_in_a_workbook_do_not_change_its_numeric_cells(read_content):
    table = read_content(make_workbook(Data=[["a", "b"], [1.234, 1], ["0,5", 2]]))
    assert table.parse_numbers("a").tolist() == [1.234, 0.5]


def test_export_metadata_is_not_the_header_of_a_narrow_table(read_content):
    assert read_content("Exported by,line lead\n\nx,label\n1,a\n").column_names == ["x", "label"]


def test_a_line_may_omit_trailing_text_cells(read_content):
    assert read_content("x,y,note\n1,2,wet\n3,4\n").parse_numbers("y").tolist() == [2, 4]


@pytest.mark.parametrize(("separator", "decimal_separator"), [",.", ";,"])
def test_long_decimals_are_rounded_correctly(read_content, separator, decimal_separator):
    rng = np.random.default_rng(0)
    values = (rng.random(5000) * 10.0 ** rng.integers(-30, 30, 5000)).tolist()
    lines = "".join(f"{value!r}{separator}a\n".replace(".", decimal_separator) for value in values)
    assert read_content(f"x{separator}label\n{lines}").parse_numbers("x").tolist() == values


def test_any_column_can_be_read_as_source_text(read_content):
    table = read_content("Fault Code,ok,x\n01,TRUE,1\n1.50,false,2\n,TRUE,3\n")
    assert table.get_texts(table.find_column("fault_code")).tolist() == ["01", "1.50", ""]
    assert table.get_texts("ok").tolist() == ["TRUE", "false", "TRUE"]
    assert table.parse_numbers("ok").tolist() == [1, 0, 1]


def test_a_wrong_column_name_gets_a_suggestion(read_content):
    with pytest.raises(InputError, match='Did you mean "label"'):
        read_content(CLEAN_CSV).find_column("lable")


def test_a_formula_is_written_as_text_and_read_back_unchanged(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "'=x", 'a,"b";c', "fuga válvula", "-1", "+"]
    path = tmp_path / "out.csv"
    csv_writer.save_csv(path, csv_writer.format_csv(["n", "=name"], enumerate(texts)))
    stored = pd.read_csv(path)
    assert stored["'=name"].tolist() == [f"'{text}" for text in texts[:5]] + texts[5:]
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert read_table(path).get_texts("=name").tolist() == texts


TEXT_FRAGMENTS = [
    *',;\t\n\r"1.- a',
    "\n",
    "0,5",
    "Ps1",
    "Ps2",
    "Ps3",
    "é",
    "1e999",
    "@relation x\n",
    "?",
]


@settings(max_examples=200)
@example("")
@example(CLEAN_CSV)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=30).map("".join))
def test_any_text_gives_cycles_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(text.encode())
    try:
        labelled = to_labelled_cycles(read_table(path))
    except InputError as error:
        is_valid_outcome = error.cause and error.remedy
    else:
        is_valid_outcome = labelled.cycles.count == len(labelled.labels) > 0
    assert is_valid_outcome


def test_weka_arff_files_agree_with_their_csv_copies(shared):
    for name in ("labor", "credit"):
        arff_table, csv_table = (
            read_table(shared / f"patterns/data/{name}-test.{suffix}") for suffix in ("arff", "csv")
        )
        pairs = zip(
            to_labelled_cycles(arff_table).cycles.series,
            to_labelled_cycles(csv_table).cycles.series,
            strict=True,
        )
        pairs = list(pairs)
        assert pairs
        for arff_series, csv_series in pairs:
            assert arff_series.nominal_values == csv_series.nominal_values
            np.testing.assert_array_equal(arff_series.readings, csv_series.readings)


def test_a_typo_in_a_later_chunk_is_located_and_leading_zeros_are_preserved(tmp_path):
    header = ",".join(["batch", "code", *(f"P{sample}" for sample in range(1, 1001))])
    rows = ["007,01" + ",0.5" * 1000] * 1100
    (path := tmp_path / "long.csv").write_text("\n".join([header, *rows, "008,x" + ",1" * 1000]))
    table = read_table(path)
    assert table.get_texts("batch")[[0, -1]].tolist() == ["007", "008"]
    assert table.get_texts("code")[[0, -1]].tolist() == ["01", "x"]
    assert table.parse_readings(["P1", "P2"]).sum(axis=1).tolist() == [551, 551]
    with pytest.raises(InputError, match=r'(?s)"x".*long.csv:1102'):
        table.parse_numbers("code")
