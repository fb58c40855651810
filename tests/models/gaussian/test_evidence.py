"""Evidence with an sd for each case."""

import numpy as np
import pandas as pd
import pytest
from helpers import FARM

import synaprior as sp
from synaprior.models.gaussian.evidence import prepare_evidence

nan = np.nan
CASES = pd.DataFrame({"rain": [6, 7, 8, nan, 9, 5]}, index=list("abcdef"))
SD = pd.DataFrame({"Rain": [2, 3, 0, 9, nan, 2]}, index=CASES.index)


def noise_of_cases(evidence):
    return evidence.variances(evidence.pattern_of_case)[:, -1].tolist()


def test_each_row_has_its_own_sensor_or_none():
    evidence = prepare_evidence(FARM, CASES, evidence_sd=SD)
    assert evidence.measured.tolist() == [0]
    assert evidence.model.variances.tolist() == [4, 0.25, 9, 9]
    assert evidence.pattern_of_case.tolist() == [0, 1, 2, 3, 2, 0]
    np.testing.assert_array_equal(evidence.values[:, 0], [nan, nan, 8, nan, 9, nan])
    np.testing.assert_array_equal(evidence.values[:, 3], [6, 7, nan, nan, nan, 5])
    assert noise_of_cases(evidence) == [4, 9, 9, 9, 9, 4]
    assert CASES["rain"].count() == 5


@pytest.mark.parametrize("sd", [None, {}, {"rain": 0}, SD * 0, pd.Series({"rain": nan})])
def test_without_noise_there_is_no_sensor(sd):
    evidence = prepare_evidence(FARM, CASES, evidence_sd=sd)
    assert evidence.model is FARM
    assert evidence.variances(np.arange(2)).tolist() == [[4, 0.25, 9]] * 2


@pytest.mark.parametrize("sd", [{"rain": 2}, pd.Series({"rain": 2}), SD[:1]])
def test_one_sd_serves_every_case(sd):
    assert noise_of_cases(prepare_evidence(FARM, CASES, evidence_sd=sd)) == [4] * 6


@pytest.mark.parametrize("sd", [SD[::-1], SD.reset_index(drop=True)])
def test_rows_pair_by_label_or_else_by_position(sd):
    assert noise_of_cases(prepare_evidence(FARM, CASES, evidence_sd=sd)) == [4, 9, 9, 9, 9, 4]


def test_one_case_is_repeated_for_each_sd():
    evidence = prepare_evidence(FARM, {"rain": 1}, {"crop": 2}, SD)
    assert evidence.index.equals(SD.index)
    assert evidence.values[:, 2].tolist() == [2] * 6


@pytest.mark.parametrize("cell", [-99, np.inf, "none"])
def test_an_sd_beside_a_blank_is_ignored(cell):
    sd = pd.DataFrame({"rain": [1, 1, 1, cell, 1, 1]})
    assert noise_of_cases(prepare_evidence(FARM, CASES, evidence_sd=sd)) == [1] * 6


@pytest.mark.parametrize("cell", [-1, np.inf, "wide", 1e200, 1e-200])
def test_a_bad_sd_is_placed(cell):
    with pytest.raises(sp.InputError, match="evidence_sd: column 'rain', row 2 "):
        prepare_evidence(FARM, CASES[:2], evidence_sd=pd.DataFrame({"rain": [1, cell]}))
    with pytest.raises(sp.InputError, match="evidence sd of 'rain' is"):
        prepare_evidence(FARM, CASES, evidence_sd={"rain": cell})


@pytest.mark.parametrize(
    ("sd", "message"),
    [
        (SD[:2], "has 2 rows"),
        (SD.set_axis(list("abcdeg")), "cannot be paired"),
        (SD.set_axis(["soil"], axis=1), "no evidence"),
        (2.0, "evidence_sd is a float"),
    ],
)
def test_an_sd_table_that_does_not_fit_is_refused(sd, message):
    with pytest.raises(sp.InputError, match=message):
        prepare_evidence(FARM, CASES, evidence_sd=sd)
