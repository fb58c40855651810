"""Tables as survey and experiment software export them, with much that nobody asked for."""

import csv
import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import synaprior as sp
from synaprior.io.tables.judgements import read_judgements
from synaprior.io.tables.reader import read_table
from synaprior.io.tables.summaries import read_pooled_table
from synaprior.support.declarations import Declarations

pytestmark = pytest.mark.filterwarnings("error::synaprior.errors.SynapriorWarning")

DATA = pd.DataFrame({"x": [5.0, 6, 1, 4, 3, 7], "y": [3.334, 3.665, 2.125, 3.182, 2.731, 4.361]})
DIALECTS = [(",", "."), ("\t", "."), (";", ","), ("|", "."), (" ", ".")]
TRIALS = (
    "participant,prior,likelihood_h1,likelihood_h2,response\n99,.2,.8,.3,.4\n{}\n99,.6,.8,.3,.8\n"
)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return save


def read(path, **options):
    return read_pooled_table(path, DATA.columns, **options).frame(DATA.columns, blanks=True)


@pytest.mark.parametrize(("sep", "decimal"), DIALECTS)
@pytest.mark.parametrize(
    ("names", "cell"),
    [
        (["ip"], "192.168.100.101"),
        (["price"], "1.234,50"),
        (["price"], "1,234.50"),
        (["ticked"], "1,4"),
        (["Y"], "1.234.567"),
        (["note", "note"], "a"),
        (["a, b, c, d"], "e, f, g, h"),
        (["a; b; c; d"], "e; f; g; h"),
        (["note"], 'two\nlines, "quoted"'),
        (["note"], "x, y"),
        (["note"], "about average"),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_an_unused_column_changes_nothing(saved, sep, decimal, names, cell, first):
    unused = pd.DataFrame([[cell] * len(names)] * len(DATA), columns=names)
    table = pd.concat([unused, DATA] if first else [DATA, unused], axis=1)
    found = read(saved(table.to_csv(sep=sep, decimal=decimal, index=False)))
    pd.testing.assert_frame_equal(found, DATA)


@pytest.mark.parametrize(("sep", "decimal"), DIALECTS)
def test_an_unused_cell_may_be_longer_than_the_csv_module_allows(saved, sep, decimal):
    table = pd.concat([pd.DataFrame({"log": ["1,2," * 33_000, *"abcde"]}), DATA], axis=1)
    found = read(saved(table.to_csv(sep=sep, decimal=decimal, index=False)))
    pd.testing.assert_frame_equal(found, DATA)


@pytest.mark.parametrize("note", ['"No" she said', '5" wide', r'"said \"no\""'])
def test_a_stray_quote_in_an_unused_column_is_harmless(saved, note):
    assert read(saved(f"x\tnote\ty\n1\t{note}\t2\n3\t\t4\n")).values.tolist() == [[1, 2], [3, 4]]


def test_a_stray_quote_may_not_swallow_rows(saved):
    with pytest.raises(sp.InputError, match=r"line 2.*quotation"):
        read(saved('x,y,note\n1,2,"no\n3,4,\n5,6,"yes" he said\n7,8,\n'))


def test_unused_columns_need_no_names(saved):
    assert read(saved(",x,,y,\na,1,b,2,c\na,3,b,4,c\n")).values.tolist() == [[1, 2], [3, 4]]


def test_a_repeated_column_in_use_is_refused(saved):
    with pytest.raises(sp.InputError, match="'y' appears twice"):
        read(saved("x,y,y\n1,2,3\n"))


@pytest.mark.parametrize(
    "extra",
    [
        'Start Date,"How likely,\nin percent?",And now?\n',
        'Startdatum,Wie?,Und?\n"{""ImportId"":""startDate""}","{""ImportId"":""QID1""}",\n',
        "ResponseID,How?,And?\n{'ImportId': 'responseId'},{'ImportId': 'QID1'},\n",
        'Start Date,1,2\n"{""ImportId"":""startDate""}","{""ImportId"":""QID1""}",\n',
    ],
)
def test_the_extra_header_rows_of_qualtrics_are_skipped(saved, tmp_path, extra):
    text = f"StartDate,x,y\n{extra}2024-03-01,1,2\n2024-03-02,3,4\n"
    rows = pd.DataFrame(csv.reader(io.StringIO(text)))
    rows.to_excel(tmp_path / "t.xlsx", header=False, index=False)
    for path in (saved(text), tmp_path / "t.xlsx"):
        assert read(path).values.tolist() == [[1, 2], [3, 4]]


def test_any_other_second_header_is_named(saved):
    with pytest.raises(sp.InputError, match=r"line 2\) holds 'in mm'.*second header"):
        read(saved("x,y\nin mm,in kg\n1,2\n"))


@pytest.mark.parametrize("row", ["99,,,,", ",,,,space", "99,NA,NA,NA,null", "99,,,,0"])
def test_instruction_rows_are_counted_and_left_out(saved, row):
    with pytest.warns(sp.SynapriorWarning, match=r"1 rows with no stimulus.*lines 3"):
        assert read_judgements(saved(TRIALS.format(row)))["response"].tolist() == [0.4, 0.8]


@pytest.mark.parametrize("row", ["99,,.8,.3,.5", "99,,,,.5"])
def test_a_judgement_that_lacks_its_stimulus_is_refused(saved, row):
    with pytest.raises(sp.InputError, match=r"'prior', row 2 \(line 3\) is blank"):
        read_judgements(saved(TRIALS.format(row)))


@pytest.mark.parametrize(
    ("cell", "code"), [("-99", -99), ("-99,00", "-99"), ("-99", "-99.0"), ("Refused", "refused")]
)
def test_a_missing_code_matches_however_it_is_spelled(saved, cell, code):
    found = read(saved(f"x;y\n1;{cell}\n2;3,125\n"), missing=[code])
    np.testing.assert_array_equal(found["y"], [np.nan, 3.125])


def test_a_missing_code_may_also_be_a_participant(saved):
    trials = read_judgements(saved(TRIALS.format("99,.4,.8,.3,99")), missing=[99])
    assert trials["participant"].tolist() == ["99"] * 3
    assert trials["response"].isna().tolist() == [False, True, False]


def test_a_list_given_as_one_missing_code_is_refused(saved):
    with pytest.raises(sp.InputError, match="'98,99' is a list"):
        read(saved("x,y\n1,98\n"), missing=["98,99"])


@pytest.mark.parametrize("ticked", ["1,2", "0,2", "3,1", "1,2,4", "1, 2", "1;2"])
def test_ticked_boxes_are_not_a_decimal(saved, ticked):
    with pytest.raises(sp.InputError, match=r"'x', row 2 .*give each choice a column"):
        read(saved(f'x,y\n1,3.33\n"{ticked}",2.12\n'))


def test_ticked_boxes_among_whole_numbers_are_asked_about(saved):
    with pytest.raises(sp.InputError, match="'1,2', which may be a list of choices.*--decimal ,"):
        read(path := saved('x,y\n1,3\n"1,2",2\n'))
    assert read(path, missing=Declarations(decimal=","))["x"].tolist() == [1, 1.2]


def test_spss_keeps_codes_and_honours_declared_missing_values(tmp_path):
    pyreadstat.write_sav(
        DATA.assign(note="caf\u00e9"),
        tmp_path / "t.sav",
        variable_value_labels={"x": {1: "never"}},
        missing_ranges={"x": [7]},
    )
    pd.testing.assert_frame_equal(read(tmp_path / "t.sav"), DATA.replace(7, np.nan))


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_keeps_codes_and_takes_missing_codes(tmp_path, version):
    labels = {"x": {1: "never"}}
    DATA.to_stata(tmp_path / "t.dta", version=version, value_labels=labels)
    pd.testing.assert_frame_equal(read(tmp_path / "t.dta", missing=[7]), DATA.replace(7, np.nan))


@pytest.mark.parametrize("start", [b"$FL2", b"<stata_dta>"])
def test_a_damaged_dataset_is_named(tmp_path, start):
    (tmp_path / "t").write_bytes(start + bytes(40))
    with pytest.raises(sp.InputError, match="not a readable SPSS or Stata file"):
        read_table(tmp_path / "t", ["x"])
