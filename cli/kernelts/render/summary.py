"""The summary of any report. Each section speaks if the report has its entries."""

from collections.abc import Callable, Sequence

from kernelts.base.errors import counted, printable, quoted
from kernelts.base.report import Report
from kernelts.base.spelling import Spell
from kernelts.base.types import Record
from kernelts.render.summary_densities import (
    balance_table,
    density_lines,
    density_lines_of_groups,
    ratio_lines,
    ratio_lines_of_groups,
)
from kernelts.render.summary_discontinuity import check_lines, design_lines, lines_of_groups
from kernelts.render.summary_forecasts import forecast_lines, race_tables
from kernelts.render.summary_groups import (
    Lines,
    arrangement_lines,
    facts_of_groups,
    score_lines,
    spread,
    tables_of_groups,
    tally,
)
from kernelts.render.summary_tables import estimates_tables, quantiles_table
from kernelts.render.text import figure, first_few

_CHOSEN = {
    "fixed": "given",
    "auto": "automatic",
    "loo_cv": "by leave-one-out cross-validation",
    "block_cv": "by leave-block-out cross-validation",
    "cluster_cv": "by leave-cluster-out cross-validation",
    "gcv": "by generalized cross-validation",
    "aicc": "by the corrected AIC",
    "plugin": "by the plug-in rule",
    "silverman": "by Silverman's rule",
    "scott": "by Scott's rule",
    "likelihood": "by the likelihood, since y is lagged",
    "evidence": "by the marginal likelihood",
    "df": "for the given degrees of freedom",
}
_LINKS = {"binomial": "logit", "poisson": "log"}
_MEASURES = {
    "effective_df": "effective df",
    "cv_criterion": "CV criterion",
    "r_squared": "R-squared",
    "residual_autocorrelation": "residual AC(1)",
}
_WITH_OPTIONS = ("rows taken as", "trend", "errors")


def summary_lines(report: Report, spell: Spell) -> list[str]:
    facts = report.entries | report.details
    if report.groups:
        groups = facts_of_groups(report, facts)
        lines = [*_rows(facts), *_groups([own for _, own in groups], facts)]
        table = tables_of_groups(groups)
    elif "n_forecasts" in facts:
        lines, table = list(forecast_lines(facts)), race_tables(facts)
    elif "saved_groups" in facts:
        lines, table = list(_saved_model(facts)), []
    else:
        sections: tuple[Callable[[Record], Lines], ...] = (
            _rows,
            _sample,
            _smoother,
            _ridge,
            _krls,
            _solver,
            _discontinuity,
        )
        sections += (_intervals, _measures, check_lines)
        lines = [line for section in sections for line in section(facts)]
        table = estimates_tables([("", facts)]) + balance_table(facts) + quantiles_table(facts)
    lines = [(label, spell(text) if label in _WITH_OPTIONS else text) for label, text in lines]
    lines += [(spell(label), text) for label, text in _run(facts)]
    lines += [("note", spell(note)) for note in facts.get("notes", ())]
    width = max(len(label) for label, _ in lines)
    labelled = (f"  {label:<{width}}  {text}" for label, text in lines)
    return [printable(line) for line in (report.title, *labelled, *table)]


def warning_lines(report: Report, spell: Spell) -> list[str]:
    return [f"warning: {spell(message)}" for _, message in report.warnings]


def _rows(facts: Record) -> Lines:
    rows, used = facts["n_rows"], facts["n_used"]
    parts = [f"{used:,} of {rows:,}" if used < rows else f"{used:,}"]
    if "n_files" in facts:
        parts[0] += f", in {counted(facts['n_files'], 'file')}"
    lost = facts.get("n_lost_to_gaps", 0)
    counts = {
        "a missing value": facts["n_missing"] - lost,
        "a lag that falls in a gap": lost,
        "a weight of zero": facts.get("n_zero_weight"),
    }
    if facts.get("where"):
        parts.append(f"{facts['n_excluded']:,} do not meet {facts['where']}")
    parts += [f"{count:,} left out for {reason}" for reason, count in counts.items() if count]
    yield "rows used", "; ".join(parts)


def _arrangement(facts: Record) -> str:
    kind, source, own = (facts[f"arrangement{key}"] for key in ("", "_source", "_facts"))
    if kind == "cross_section" and facts.get("shared_regressor"):
        return "a cross-section"
    if kind == "cross_section":
        found = "no column orders them, and the file's order shows no dependence"
        found = "the running variable is no series of times" if "cutoff" in facts else found
        return "a cross-section, " + (
            "by --independent" if source == "options" else f"since {found}"
        )
    if source == "file_order":
        return (
            "a series in file order, since neighbours share their errors; if they are not one, "
            "give --independent or --cluster"
        )
    order = f"in the order of {quoted(own['time'])}" if own["time"] else "in file order"
    origin = "from the options" if source == "options" else "found in the data"
    if kind == "series":
        return f"a series {order} ({origin})"
    periods = f" over {counted(own['n_crossed'], 'period')}" if own["n_crossed"] else ""
    units = f"{own['n_units']:,} units of {quoted(own['units'])}"
    return f"a panel of {units}{periods}, {order} ({origin})"


def _sample(facts: Record) -> Lines:
    if facts.get("n_clusters"):
        second = facts["arrangement_facts"]["n_crossed"]
        counts = f"{facts['n_clusters']:,}" + (f" and {second:,}" if second else "")
        yield "clusters", f"{counts}, by {quoted(facts['cluster'])}"
    elif facts["arrangement"]:
        yield "rows taken as", _arrangement(facts)
    if shared := facts.get("shared_regressor"):
        is_absorbed = shared in (own["name"] for own in facts.get("absorbed") or ())
        why = "as they may share errors" if is_absorbed else "since they share errors too"
        yield "clusters", f"the rows that share a value of {quoted(shared)}, {why}"
    yield from _terms(facts)


def _terms(facts: Record) -> Lines:
    if link := _LINKS.get(facts.get("family", "")):
        yield "family", f"{facts['family']}, with the {link} link"
    references, kinds = facts.get("references") or {}, dict[str, list[str]]()
    for name, labels in facts.get("levels", {}).items():
        against = f", against {quoted(references[name])}" if name in references else ""
        kind = "ordered" if name in facts["ordered"] else "categorical"
        text = f"{quoted(name)}, {counted(len(labels), 'level')}{against}"
        kinds.setdefault(kind, []).append(text)
    for own in facts.get("absorbed") or ():
        text = f"{quoted(own['name'])}, {counted(own['levels'], 'level')}"
        kinds.setdefault("fixed effects", []).append(text)
    for kind, texts in kinds.items():
        yield kind, "; ".join(first_few(texts))


def _how_chosen(facts: Record, name: str) -> str:
    method = facts[f"{name}_method"]
    if facts.get("one_sided") and method in ("auto", "loo_cv"):
        return "by one-step-ahead error"
    has_block = facts["block"] is not None and method != "fixed"
    return _CHOSEN[method] + f", block {facts['block']}" * has_block


def _smoother(facts: Record) -> Lines:
    if "heaps" in facts:
        yield from density_lines(facts, _how_chosen(facts, "bandwidth"))
    if "bandwidth" not in facts or "heaps" in facts:
        return
    shape = [facts["kernel"]] * (facts["kernel"] != "gaussian")
    shape += ["whitened"] * bool(facts["whitening"]) + ["one-sided"] * facts["one_sided"]
    if shape:
        yield "kernel", ", ".join(shape)
    if facts.get("seasonal"):
        yield (
            "seasons",
            ", ".join(own if isinstance(own, str) else f"{own} rows" for own in facts["seasonal"]),
        )
    widths = (
        "one for each curve" if "terms" in facts else ", ".join(map(figure, facts["bandwidth"]))
    )
    held = ", then widened to limit the degrees of freedom" * facts["is_restrained"]
    if facts["adaptation"]:
        widths += " at the median, and wider where rows are sparse"
    yield "bandwidth", f"{widths} ({_how_chosen(facts, 'bandwidth')}{held})"
    if facts["random_walk"]:
        yield (
            "trend",
            "the series looks like a random walk, so the data cannot tell how smooth its trend is; "
            "choose that with --df",
        )
    is_one_curve = not facts.get("is_semiparametric")
    if is_one_curve and (found := _errors(facts["dependence"], facts["se_type"])):
        yield "errors", found
    if count := facts["n_set_aside"]:
        rows = counted(count, "repeated or far-out row")
        yield "set aside", f"{rows}, in choosing the bandwidth but not in the fit"
    if facts["n_widened"]:
        windows = counted(facts["n_widened"], "window")
        yield "widened", f"{windows} held too few rows, and took the nearest rows instead"
    for name, shape in facts["shapes"].items() if facts["bandwidth_method"] == "auto" else ():
        yield "shape", f"the fit is {shape} in {quoted(name)}, or nearly"


def _errors(dependence: Record | None, se_type: str | None) -> str | None:
    if dependence is None or dependence["kind"] == "not_examined":
        return None
    if dependence["kind"] == "autoregression":
        first = figure(dependence["autocorrelation"])
        if se_type in ("classical", "robust"):
            return f"autocorrelation {first} at lag 1, which the chosen --se leaves out"
        if first == "1":
            return "serially correlated, and as persistent as a random walk"
        ratio = figure(dependence["long_run_variance_ratio"])
        return (
            f"serially correlated: {first} at lag 1, long-run variance {ratio} times the variance"
        )
    if dependence["kind"] == "clusters":
        return "clustered, so cross-validation left out whole clusters"
    return "no serial correlation found"


def _ridge(facts: Record) -> Lines:
    if "balance" in facts:
        yield from ratio_lines(facts, _how_chosen)
    if "alpha" not in facts or "balance" in facts:
        return
    if facts.get("is_straight") and facts["has_slopes"]:
        yield "linear part", "the whole fit, since the data show no clear curvature"
        return
    if facts.get("linear_part"):
        wide = "left to the kernel, since the terms are too many for the rows"
        yield "linear part", "unpenalized" if facts["has_slopes"] else wide
    kernel = [facts["kernel"]]
    if facts["gamma"] is not None:
        kernel.append(f"gamma {figure(facts['gamma'])}{' (tuned)' * facts['tunes_width']}")
    yield (
        "kernel",
        ", ".join([*kernel, "standardized data" if facts["standardized"] else "raw data"]),
    )
    yield "alpha", f"{figure(facts['alpha'])} ({_how_chosen(facts, 'alpha')})"


def _krls(facts: Record) -> Lines:
    if "lambda" in facts:
        yield "lambda", f"{figure(facts['lambda'])} ({_how_chosen(facts, 'lambda')})"
        yield "sigma2", figure(facts["sigma2"]) + " (tuned)" * facts["tunes_width"]


def _solver(facts: Record) -> Lines:
    if (solver := facts.get("solver")) is None:
        return
    for key, noun in (("n_rff_features", "random feature"), ("n_landmarks_used", "landmark")):
        if facts[key]:
            solver = f"approximate, on {counted(facts[key], noun)}"
    parts = {"df": "effective_df", "criterion": "cv_criterion", "bands": "bands"}
    estimated = [name for name, key in parts.items() if facts[f"{key}_exact"] is False]
    yield "solver", solver + f" (estimated: {', '.join(estimated)})" * bool(estimated)


def _discontinuity(facts: Record) -> Lines:
    if "cutoff" in facts:
        yield from design_lines(facts)
        if found := _errors(facts["dependence"], facts["se_type"]):
            yield "errors", found


def _intervals(facts: Record) -> Lines:
    if facts.get("level") is None:
        return
    parts = [f"{facts['se_type']} standard errors"] if facts["se_type"] else []
    if facts["se_type"] == "hac" and facts["se"] == "auto" and facts["arrangement"] != "panel":
        parts[0] += " (the residuals are serially correlated)"
    allows_for_dependence = facts["se_type"] in ("panel", "cluster", "hac")
    if facts["arrangement"] == "panel" and facts["se"] == "auto" and allows_for_dependence:
        alone = "within units alone, since common shocks need 10 periods or more"
        parts[0] += (
            " (for dependence "
            + ("within units and common shocks" if facts["se_type"] == "panel" else alone)
            + ")"
        )
    parts += ["conformal prediction intervals"] * facts.get("prediction_interval", False)
    yield "intervals", f"{100 * facts['level']:.10g}%, {', '.join(parts)}"


def _measures(facts: Record) -> Lines:
    yield from ((label, figure(facts[key])) for key, label in _MEASURES.items() if key in facts)
    if facts.get("lag_step"):
        yield "one lag", facts["lag_step"]


def _run(facts: Record) -> Lines:
    if facts.get("time_unit"):
        yield "dates in -x", f"measured in {facts['time_unit']}s"
    if "predictions" in facts:
        rows, count, outside = facts["predictions"]
        yield "predicted", f"{count:,} of {rows:,} rows; {outside:,} extrapolated"
    if (held := facts.get("saved_rows")) is not None:
        private = (
            f"values from {counted(held, 'training row')}, so share it only as you would those"
        )
        yield "model file", f"holds {private if held else 'no training rows'}"


def _groups(each: Sequence[Record], facts: Record) -> Lines:
    failed, first = facts["n_groups_failed"], each[0]
    count = f"{facts['n_groups']:,}, by {', '.join(facts['by'])}"
    yield "groups", count + f"; {failed:,} not fitted" * bool(failed)
    if "n_forecasts" in first:
        yield "forecasts", f"{facts['n_forecasts']:,}"
        yield from [("not forecast", counted(facts["n_skipped"], "row"))] * bool(facts["n_skipped"])
        yield from score_lines(each) if "benchmarks" in first else ()
        return
    yield "rows in a group", spread(own["n_used"] for own in each)
    yield from arrangement_lines(each)
    yield from _shared([list(_terms(own)) for own in each])
    for place, name in enumerate(first.get("smoothed", ())):
        label = f"bandwidth of {name}" if len(first["smoothed"]) > 1 else "bandwidth"
        widths = spread(own["bandwidth"][place] for own in each)
        yield label, f"{widths} ({tally(_how_chosen(own, 'bandwidth') for own in each)})"
    for name in ("gamma", "alpha", "lambda", "sigma2"):
        if first.get(name) is not None:
            is_chosen = f"{name}_method" in first
            how = f" ({tally(_how_chosen(own, name) for own in each)})" if is_chosen else ""
            yield name, spread(own[name] for own in each) + how
    yield from density_lines_of_groups(each) if "heaps" in first else ()
    yield from ratio_lines_of_groups(each) if "balance" in first else ()
    yield from lines_of_groups(each) if "cutoff" in first else ()
    yield from _shared([[*_solver(own), *_intervals(own)] for own in each])
    for key, label in _MEASURES.items():
        if key in first:
            yield label, spread(own[key] for own in each)


def _shared(each: Sequence[Sequence[tuple[str, str]]]) -> Lines:
    """The lines of all groups as those of one."""
    by_label: dict[str, list[str]] = {}
    for label, text in (line for lines in each for line in lines):
        by_label.setdefault(label, []).append(text)
    yield from ((label, tally(texts)) for label, texts in by_label.items())


def _saved_model(facts: Record) -> Lines:
    groups = f" in {counted(facts['saved_groups'], 'group')}" * bool(facts["saved_groups"])
    yield "model", f"{facts['model']}, fitted to {counted(facts['n_used'], 'row')}{groups}"
    if facts["fitted_where"]:
        yield "fitted where", facts["fitted_where"]
