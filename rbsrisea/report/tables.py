"""A comparison's summary as text: cells for people, CSV, Markdown and LaTeX."""

import json
import re
from collections.abc import Callable, Iterable

import pandas as pd
import pyarrow as pa

from rbsrisea._base.metrics import AREAS, METRICS
from rbsrisea._base.params import require
from rbsrisea.evaluate.measures import COSTS, MEASURES, THRESHOLD_FREE, heading, per_window, show
from rbsrisea.streams.files._formulas import escape
lazy from rbsrisea.evaluate import Comparison

ALL_STREAMS = "all streams"
NO_CHANGE = "(no change)"
_SHOWN = ["mean", "low", "high"]
_USUAL = (*METRICS, *COSTS)
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde ", "^": r"\textasciicircum "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "–": "--"}
)


def views(metric: str) -> list[str]:
    """A score pooled, as a window mean and as a fading mean, as far as it has those forms."""
    names = [view + per_window(metric) for view in ("", "window_", "fading_")]
    return [name for name in names if name in MEASURES] or [metric]


def cells(
    comparison: Comparison,
    stream: str | None = None,
    measures: Iterable[str] = _USUAL,
) -> pd.DataFrame:
    """A row per model and a column per measure, each cell a mean ± its interval."""
    summary, naive = comparison.summary(stream), comparison.no_change(stream)
    names = [name for name in measures if name in summary and summary[name, "mean"].notna().any()]
    columns = {heading(n): [show(n, *own) for own in summary[n][_SHOWN].values] for n in names}
    table = pd.DataFrame(columns, summary.index.rename("Model"))
    if naive.index.isin(names).any():
        table.loc[NO_CHANGE] = [show(name, naive.get(name, float("nan"))) for name in names]
    return table


def overview(comparison: Comparison, stream: str | None, metric: str) -> pd.DataFrame:
    """A column per model: every score, the other forms of `metric`, and a stream's recalls."""
    table = cells(comparison, stream, [*comparison.scores, *views(metric)[1:], *COSTS]).T
    if stream is not None:
        results = comparison.results(stream)
        recalls = pd.DataFrame([r.recalls for r in results], [r.model_name for r in results])
        for label, means in recalls.groupby(level=0).mean().items():
            table.loc[f"Recall of {label}"] = means.map(lambda mean: show("recall", mean))
    return table.fillna("–")


def mean_ranks(comparison: Comparison, metric: str) -> pd.DataFrame:
    """A row per form of the score, as they can rank differently, and one without a threshold."""
    names = [*views(metric), *_threshold_free(metric)]
    lines = {f"Mean rank by {heading(name)}": comparison.ranks(name) for name in names}
    table = pd.DataFrame(lines).T.reindex(columns=comparison.models)
    return table.map("{:.2f}".format, na_action="ignore").fillna("–")


def threshold_free_verdict(comparison: Comparison, metric: str) -> str:
    """The test by a score that needs no threshold, unless `metric` is one."""
    for name in _threshold_free(metric):
        if found := comparison.significance(name):
            return f"{heading(name)}, which needs no threshold. {found}"
    return ""


def _threshold_free(metric: str) -> list[str]:
    return [] if per_window(metric) in AREAS else [THRESHOLD_FREE]


def holm(comparison: Comparison, metric: str, control: str | None) -> pd.DataFrame:
    found = comparison.against(control, metric)
    gaps = found[["difference", "low", "high"]].to_numpy()
    columns = {
        "Wins/ties/losses": [
            f"{w}/{t}/{n}" for w, t, n in found[["wins", "ties", "losses"]].values
        ],
        "Holm's p": found.p_holm.map("{:.2g}".format),
        "Difference": [show(metric, *gap) for gap in gaps],
        "Effect size": found.effect_size.map("{:z.2f}".format),
    }
    control = control or comparison.table(metric).columns[0]
    return pd.DataFrame(columns, found.index).rename_axis(f"{control} against")


def by_stream(
    comparison: Comparison,
    metric: str,
    control: str | None = None,
    bold: Callable[[str], str] = str,
    escape: Callable[[str], str] = str,
) -> pd.DataFrame:
    """One metric, streams × models, with ranks. Below come the mean ranks, the tests against a
    control, and the mean of a score that needs no threshold."""
    means = comparison.table(metric)
    ranks = (means.round(3) * comparison.direction(metric)).rank(axis=1, ascending=False)
    lines = []
    for stream, own in ranks.iterrows():
        summary, line = comparison.summary(stream)[metric][_SHOWN], {}
        for model, rank in own.dropna().items():
            text = escape(f"{show(metric, *summary.loc[model])} ({rank:g})")
            line[model] = bold(text) if rank == own.min() else text
        if metric in (naive := comparison.no_change(stream)):
            line[NO_CHANGE] = escape(show(metric, naive[metric]))
        lines.append(pd.Series(line, name=stream, dtype=object))
    lines.append(comparison.ranks(metric).map("{:.2f}".format).rename("Mean rank"))
    if comparison.significance(metric):
        tests = holm(comparison, metric, control)
        lines += [
            own.map(escape).rename(f"{name}, {tests.index.name}") for name, own in tests.items()
        ]
    for name in _threshold_free(metric):
        overall = comparison.table(name).loc[means.index].mean()
        lines.append(
            overall.map(lambda mean: escape(show(THRESHOLD_FREE, mean))).rename(
                f"{heading(name)}, mean"
            )
        )
    table = pd.DataFrame(lines)
    table = table[[name for name in [*means.columns, NO_CHANGE] if name in table]]
    return table.fillna(escape("–")).rename_axis(heading(metric))


def to_csv(comparison: Comparison) -> str:
    """Every measure's mean and interval, in full precision, per stream and model."""
    parts, protocol = dict(_parts(comparison)), comparison.protocol
    table = _stack({name: comparison.summary(stream) for name, stream in parts.items()})
    table.columns = [name if kind == "mean" else f"{name}_{kind}" for name, kind in table]
    table = table.copy().rename_axis(["stream", "model"]).reset_index()
    naive = pd.DataFrame({name: comparison.no_change(stream) for name, stream in parts.items()}).T
    table = table.join(naive.add_prefix("no_change_"), on="stream")
    models = {name: json.dumps(own) for name, own in protocol.pop("models").items()}
    return spreadsheet(
        table.assign(parameters=table.model.map(models), protocol=json.dumps(protocol))
    )


def to_markdown(
    comparison: Comparison,
    metric: str | None = None,
    control: str | None = None,
    *,
    measures: Iterable[str] | None = None,
) -> str:
    """A table with a caption: the scores per stream and model, or the `measures` that you name.

    Given a `metric`, it is that metric's table of streams × models, with tests against `control`.
    """
    bold = "**{}**".format
    lines, n_names = _for_people(comparison, metric, control, measures, bold, _escape_markdown)
    lines.insert(1, [":--"] * n_names + ["--:"] * (len(lines[0]) - n_names))
    protocol = json.dumps(comparison.protocol).replace(">", r"\u003e")  # it can't end the comment
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{table}\n{_escape_markdown(_caption(comparison, metric))}\n\n<!-- {protocol} -->\n"


def to_latex(
    comparison: Comparison,
    metric: str | None = None,
    control: str | None = None,
    *,
    measures: Iterable[str] | None = None,
    caption: bool = True,
) -> str:
    """The table of `to_markdown` for LaTeX, which needs the booktabs and graphicx packages.

    It is a `table` that shrinks to fit the line, or with `caption=False` a bare `tabular`.
    """
    bold = r"\textbf{{{}}}".format
    table, n_names = _for_people(comparison, metric, control, measures, bold, _escape_latex)
    # An opening bracket or star would be read as an argument of the line break before it.
    header, *lines = (re.sub(r"^([\[*])", r"{\1}", " & ".join(line)) + r" \\" for line in table)
    if metric is not None:
        lines.insert(len(comparison.table(metric)), r"\midrule")
    layout = "l" * n_names + "r" * (len(table[0]) - n_names)
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule", *lines]
    lines += [r"\bottomrule", r"\end{tabular}"]
    if caption:
        text = _escape_latex(_caption(comparison, metric))
        fitted = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        start = [r"\begin{table}", r"\centering", rf"\caption{{{text}}}", fitted]
        lines = [*start, *lines[:-1], lines[-1] + "}", r"\end{table}"]
    return "\n".join([*lines, f"% {json.dumps(comparison.protocol)}", ""])


def _caption(comparison: Comparison, metric: str | None) -> str:
    """What a reader needs to know of the table, without the rest of the report."""
    sentences = [f"{heading(metric)} on each stream." if metric else "Results on each stream."]
    if (n_seeds := len(comparison.protocol["seeds"])) > 1:
        sentences.append(
            f"Cells are means over {n_seeds} seeds, and ± is half the width of Student's 95% "
            "confidence interval. An interval that is cut at the limit of its measure is in square "
            "brackets, and identical runs have none."
        )
    else:
        sentences.append("Cells are from one seed.")
    if metric:
        sentences.append("Ranks are in parentheses, and the best is bold.")
    if metric and (found := comparison.significance(metric)):
        sentences.append(
            "A difference is the control's mean minus the model's, ± half its 95% interval over "
            f"the {found.blocks}. The effect size is the rank-biserial correlation."
        )
    return " ".join(sentences + [f"{k}: {text}." for k, text in comparison.conditions.items()])


def spreadsheet(table: pd.DataFrame) -> str:
    """CSV in which no name can be taken for a formula."""
    return table.map(_as_text).rename(columns=_as_text).to_csv(index=False)


def _as_text(cell: object) -> object:
    return escape(pa.array([cell]))[0].as_py() if isinstance(cell, str) else cell


def _parts(comparison: Comparison) -> list[tuple[str, str | None]]:
    each: list[tuple[str, str | None]] = [(stream, stream) for stream in comparison.streams]
    return each if len(each) == 1 else [*each, (ALL_STREAMS, None)]


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["Stream"])


def _for_people(
    comparison: Comparison,
    metric: str | None,
    control: str | None,
    measures: Iterable[str] | None,
    bold: Callable[[str], str],
    escape: Callable[[str], str],
) -> tuple[list[list[str]], int]:
    """The header and lines, escaped, and how many of the columns hold names."""
    if metric is not None and measures is not None:
        raise ValueError("give metric or measures, not both")
    if metric is None:
        names = _USUAL if measures is None else _read_measures(comparison, measures)
        tables = {name: cells(comparison, stream, names) for name, stream in _parts(comparison)}
        measured = {name: own for name, own in tables.items() if len(own.columns)}
        table = _stack(measured or tables).fillna("–").map(escape)
    else:
        table = by_stream(comparison, metric, control, bold, escape)
    index = table.index.to_frame().map(escape).to_numpy().tolist()
    lines = [[*own, *line] for own, line in zip(index, table.to_numpy().tolist(), strict=True)]
    return [[*map(escape, [*table.index.names, *table.columns])], *lines], table.index.nlevels


def _read_measures(comparison: Comparison, measures: Iterable[str]) -> tuple[str, ...]:
    names = (measures,) if isinstance(measures, str) else tuple(measures)
    for name in names:
        known = name in MEASURES or name in comparison.scores
        require("a measure", name, known, "a column of the comparison's to_frame()")
    return names


def _escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))
