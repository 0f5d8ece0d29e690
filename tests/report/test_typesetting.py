import html
import re
import shutil
import subprocess

import pytest
from example_fits import AWKWARD, KINDS, simulate

import bayesfa as bf
from bayesfa.report import loading_panels, typesetting
from bayesfa.report.grids import Cell, Grid
from bayesfa.workflow.estimates import Estimates

NAMES = ["[1] a_b & 5% #2", r"*x* \input{y} $z$ ~^", "<b>|`c`--@d &amp;"]
GRID = Grid(
    NAMES[0], ["name", NAMES[1]], [[Cell(name), Cell("-0.50", "[-0.60, -0.40]", "strong")] for name in NAMES]
)


def run(program, *arguments, **options):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    done = subprocess.run(
        [program, *arguments], capture_output=True, encoding="utf-8", errors="replace", timeout=120, **options
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def cells(source):
    rows = re.findall(r"<tr.*?</tr>", source, re.DOTALL)
    found = (re.findall(r"<t[dh]\b.*?>(.*?)</t[dh]>", row, re.DOTALL) for row in rows)
    return [[" ".join(html.unescape(re.sub("<.*?>", " ", cell)).split()) for cell in row] for row in found]


@pytest.fixture(scope="module")
def many():
    return bf.FactorAnalysis(13, chains=1, warmup=20, draws=10, random_state=0).fit(simulate(300, 13, 12))


def test_latex_escapes_text_and_keeps_minus_signs():
    text = typesetting.to_latex([GRID])
    assert r"\caption{{[}1{]} a\_b \& 5\% \#2}" in text
    assert r"\textbackslash{}input\{y\} \$z\$" in text
    assert r"\textbf{$-$0.50} \\*" in text
    assert r" & {\scriptsize {[}$-$0.60, $-$0.40{]}} \\" in text


@pytest.mark.parametrize("dialect", ["markdown", "gfm"])
def test_pandoc_reads_back_every_name(dialect):
    found = cells(run("pandoc", "-f", dialect, input=typesetting.to_markdown([GRID])))
    assert found == [GRID.header, *([name, "-0.50 [-0.60, -0.40]"] for name in NAMES)]


def test_the_tables_compile(example, many, tmp_path):
    grouped = bf.ConfirmatoryFactorAnalysis(
        "f =~ v1 + v2 + v3; v1 ~~ 0.1*v3", groups="g_1", draws=50, random_state=0
    )
    grouped.fit(simulate().assign(g_1=["a_b", "c&d"] * 200))
    models = [example(kind).model for kind in KINDS if kind not in ("awkward", "unaligned", "wide")]
    tables = [
        typesetting.to_latex([GRID]),
        *(model.summary().to_latex() for model in [*models, many, grouped]),
    ]
    start = r"\documentclass{article}\usepackage[margin=1in]{geometry}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + r"\clearpage".join(tables) + r"\end{document}", "utf-8")
    log = run(
        "pdflatex",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "paper.tex",
        cwd=tmp_path,
    )
    assert r"Overfull \hbox" not in log


def test_a_summary_s_table_has_its_numbers(example):
    model = example("dense").model
    row = next(line for line in model.summary().to_markdown(intervals=False).splitlines() if "| v2 " in line)
    expected = [*model.loadings_.loc["v2"], model.communalities_["v2"], model.uniquenesses_["v2"]]
    assert [float(cell.strip(" *")) for cell in row.split("|")[2:-1]] == pytest.approx(expected, abs=0.005)
    lower, upper = model.summary(0.5).loadings.loc[("v2", "F3"), ["lower", "upper"]]
    assert f"[{lower:z.2f}, {upper:z.2f}]" in model.summary(0.5).to_markdown()
    assert AWKWARD[0] not in example("awkward").model.summary().to_markdown()
    with pytest.raises(ValueError, match="not aligned"):
        example("unaligned").model.summary().to_latex()


def test_with_many_items_the_report_still_has_every_loading(many):
    *parts, leading = loading_panels.for_report(Estimates(many))
    shown = {
        (row[0].text, heading): float(cell.text)
        for part in parts
        for row in part.rows
        for heading, cell in zip(part.header[1:], row[1:], strict=True)
    }
    expected = many.loadings_.assign(communality=many.communalities_, uniqueness=many.uniquenesses_)
    assert shown == pytest.approx(expected.stack().to_dict(), abs=0.0051)
    assert len(parts) == 2
    assert "95% interval" in leading.header


def test_the_report_s_tables_keep_their_form_in_a_word_document(example, tmp_path):
    model = example("dense").model
    model.report(tmp_path / "report.html")
    table = re.search("<table>.*?</table>", (tmp_path / "report.html").read_text("utf-8"), re.DOTALL)[0]
    run("pandoc", "-f", "html", "-o", tmp_path / "table.docx", input=table)
    back = run("pandoc", tmp_path / "table.docx", "-t", "html")
    assert cells(back) == cells(table)
    assert back.count("<strong>") == 9
