"""The figure of the trade-off: how fair each policy is, against what it keeps of the lists' quality."""

from functools import partial

from matplotlib.figure import Figure

from ..evaluation.rank_record import RankRecord
from .charts import COLOURS, Chart, add_legend, point_style
from .cost_tables import unfairness, worth_serving
from .studies import Study


def trade_off_chart(study: Study[RankRecord]) -> list[Chart]:
    """Return the figure, unless the records are from a release that did not measure what lists deliver."""
    records = [record for record in worth_serving(study) if getattr(record, unfairness(record).key) is not None]
    if len(records) < 2:
        return []
    if records[0].ndcg is None:
        caption = "Fairness against the utility that the scores promise. Real clicks were not measured."
    else:
        caption = "Fairness against held-out NDCG, with 95% intervals of its change from max-relevance."
    caption += " Each point of the line is labelled with the utility that it was asked to keep."
    return [Chart("trade-off", caption, records, partial(_draw, study, records))]


def _draw(study: Study[RankRecord], records: list[RankRecord], figure: Figure) -> None:
    axes, unfair, has_quality = figure.subplots(), unfairness(records[0]), records[0].ndcg is not None

    def place(record: RankRecord) -> tuple[float, float]:
        return getattr(record, unfair.key), (record.ndcg_change or 0) if has_quality else record.utility_kept - 1

    solved = [record for record in records if record.method == "block-ascent"]
    # Only policies that differ in their floor on utility alone lie on one line.
    on_line = [record for record in solved if _other_settings(record) == _other_settings(solved[0])]
    on_line.sort(key=lambda record: record.utility_kept)
    legend = {}
    if on_line:
        name = study.label(on_line[0]) if len(on_line) == 1 else "the fairest at each floor"
        legend[name] = axes.plot(*zip(*map(place, on_line), strict=True), marker="o", color=COLOURS[0])[0]
    others = [record for record in records if not any(record is other for other in on_line)]
    for index, record in enumerate(others, 1):
        legend[study.label(record)] = axes.plot(*place(record), linestyle="none", **point_style(index))[0]
    for record in records:
        if record.ndcg_change_interval:
            axes.plot([place(record)[0]] * 2, record.ndcg_change_interval, color="black", linewidth=0.5, zorder=1)
    for record in on_line:
        if isinstance(floor := record.params.get("keep_utility"), float):
            axes.annotate(f"{100 * floor:g}%", place(record), (4, -7), textcoords="offset points", fontsize=6)
    better = "higher" if unfair.key == "worst_off_share" else "lower"
    axes.set(xlabel=f"{unfair.name} ({better} is fairer)", ylabel=f"change in {'NDCG' if has_quality else 'utility'}")
    axes.margins(0.1)
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:z.3g}%")
    add_legend(figure, legend)


def _other_settings(record: RankRecord) -> dict[str, object]:
    return {name: value for name, value in record.params.items() if name != "keep_utility"}
