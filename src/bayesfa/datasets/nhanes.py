"""Urinary phthalate metabolites and body mass index, from NHANES 2017-2018."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import pyreadstat
from sklearn.utils import Bunch

from bayesfa.datasets.download import download

CDC_URL = "https://wwwn.cdc.gov/Nchs/Data/Nhanes/Public/2017/DataFiles"

# Each metabolite's lower limit of detection, in ng/mL.
DETECTION_LIMITS = {
    "URXCNP": 0.2, "URXCOP": 0.3, "URXECP": 0.4, "URXECPT": 0.2, "URXHIBP": 0.4,
    "URXMBP": 0.4, "URXMC1": 0.4, "URXMCOH": 0.5, "URXMEP": 1.2, "URXMHBP": 0.4,
    "URXMHH": 0.4, "URXMHHT": 0.4, "URXMHNC": 0.4, "URXMHP": 0.8, "URXMIB": 0.8,
    "URXMNP": 0.9, "URXMOH": 0.2, "URXMONP": 0.4, "URXMZP": 0.3,
}  # fmt: skip

# The columns taken from each of CDC's files, and their names here.
COLUMNS = {
    "PHTHTE_J": {name: name for name in DETECTION_LIMITS} | {"WTSB2YR": "weight"},
    "DEMO_J": {
        "RIDAGEYR": "age",
        "RIAGENDR": "sex",
        "INDFMPIR": "income",
        "SDMVSTRA": "stratum",
        "SDMVPSU": "psu",
    },
    "BMX_J": {"BMXBMI": "BMI"},
    "ALB_CR_J": {"URXUCR": "creatinine"},
}
_SURVEY = ("weight", "income", "stratum", "psu")


def fetch_nhanes(
    data_home: str | Path | None = None,
    *,
    creatinine: bool = False,
    survey: bool = False,
    download_if_missing: bool = True,
    base_url: str = CDC_URL,
    timeout: float = 120.0,
) -> Bunch:
    """Load the TEB-FAR paper's sample: 1,724 people over 18 with 19 phthalate metabolites and a BMI.

    The data are in the public domain, from the CDC's National Center for Health Statistics.

    Parameters
    ----------
    data_home : path, optional
        The folder for CDC's PHTHTE_J.xpt, DEMO_J.xpt and BMX_J.xpt. Files that are already there aren't
        downloaded again. The default is the user's cache folder.
    creatinine : bool, default=False
        Add urinary creatinine (mg/dL) to `frame`, from a fourth file, ALB_CR_J.xpt.
    survey : bool, default=False
        Add the design to `frame`: the subsample's `weight`, `stratum` and `psu`. Add `income` too, as a multiple
        of the poverty line, which some people didn't give.
    download_if_missing : bool, default=True
        If False, an absent file raises FileNotFoundError.
    base_url : str
        Where the files are served, for use with a mirror.
    timeout : float, default=120
        Seconds to allow for each download. A file over 50 MB is refused.

    Returns
    -------
    Bunch
        `data`, `target`
            The paper's variables: the log of each metabolite, and BMI, all standardized.
        `frame`
            The same people in CDC's units: the metabolites (ng/mL), `age`, `sex`, `BMI` and, if asked for,
            `creatinine`. A result under the detection limit appears as limit / sqrt(2).
        `feature_names`
            The metabolites' columns.
        `detection_limits`
            A dict to pass as `lower_limits`. CDC counts a result equal to the limit as detected, so each
            is lowered by one part in a billion to keep those results from being censored.
    """
    folder = Path(data_home or platformdirs.user_cache_path("bayesfa") / "nhanes").expanduser()
    tables = []
    for name, columns in COLUMNS.items():
        if name == "ALB_CR_J" and not creatinine:
            continue
        read = partial(
            _read, columns={old: new for old, new in columns.items() if survey or new not in _SURVEY}
        )
        path = next(folder.glob(f"{name}.[xX][pP][tT]"), folder / f"{name}.xpt")
        if not path.exists():
            if not download_if_missing:
                raise FileNotFoundError(f"{path} is absent, and download_if_missing is False.")
            download(f"{base_url.rstrip('/')}/{path.name}", path, timeout, check=read)
        tables.append(read(path))

    metabolites = list(DETECTION_LIMITS)
    frame = tables[0].join(tables[1:]).dropna(subset=[*metabolites, "BMI"])
    frame = frame[frame["age"] > 18].sort_index()
    frame["sex"] = frame["sex"].map({1: "male", 2: "female"}).astype("category")
    if survey:
        frame["weight"] = frame["weight"].round(6)  # SAS's zero can be read as 5e-79
    variables = np.log(frame[metabolites]).join(frame["BMI"])
    variables = (variables - variables.mean()) / variables.std()
    return Bunch(
        data=variables[metabolites],
        target=variables["BMI"],
        frame=frame,
        feature_names=metabolites,
        detection_limits={name: limit * (1 - 1e-9) for name, limit in DETECTION_LIMITS.items()},
    )


def _read(path: Path, columns: dict[str, str]) -> pd.DataFrame:
    """The given columns of a SAS transport file, renamed, and indexed by respondent."""
    try:
        table, _ = pyreadstat.read_xport(path)
        table = table.astype({"SEQN": int}).set_index("SEQN")[list(columns)]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, KeyError) as error:
        raise ValueError(f"{path.name} is not the NHANES file of that name: {error}") from error
    return table.rename(columns=columns)
