"""Read a market that is too large for memory into buckets, for `rank`."""

from pathlib import Path

from ..data.attributes import read_both_attributes
from ..data.fillers import Fillers
from ..data.scratch import Scratch, workspace_or_temp
from ..data.workspace import Workspace
from ..measure.interactions import require_grade_column
from ..measure.joining import SideTables
from ..measure.side_buckets import DealtPairs, deal_hits, deal_users
from ..ranking.exclusion_tables import HiddenItems
from ..ranking.large.market import UserTables, deal_excluded, make_large_market
from ..ranking.large.scores import LargeSource
from ..ranking.large.shards import BucketShards
from ..runtime.pool import Pool
from ..tables.columns import require_named_columns
from ..tables.files import is_stream
from ..tables.locations import Location
from .rank_plan import RankJob


def place_for_scratch(job: RankJob, workspace: Workspace | None) -> Location:
    """Beside the lists, which workers must be able to write anyway. Without those, it is in the workspace."""
    if job.lists and not (isinstance(job.lists, Path) and is_stream(job.lists)):
        return Location.of(job.lists).parent
    return workspace_or_temp(workspace)


def deal_market(job: RankJob, source: LargeSource, scratch: Scratch, pool: Pool) -> BucketShards:
    """Deal the scores and the tables about users, and make the market of them. Only the items' table is held whole."""
    problem, layout = job.problems[0], job.layout.where_present()
    items = read_both_attributes(None, job.item_attributes, layout, job.attribute_columns)
    side_tables = SideTables(items, problem.provider, job.sensitive, job.threshold_in_use(), weight=problem.weight)
    of_scores = job.layout.user_where_present() if job.exclude else job.layout
    scores = source.deal(scratch, of_scores, Fillers.of(job.filler), side_tables.table_of("item"), pool)
    buckets, users = scores.buckets, None
    exclude = [deal_excluded(f"exclude-{n}", one, layout, buckets, pool) for n, one in enumerate(job.exclude)]
    pairs = [one for one in exclude if isinstance(one, DealtPairs)]
    if source.columns:
        require_named_columns(job.layout, ["user"], [source.columns, *(table.columns for table in pairs)])
    calibrate_on, held_out = (
        None if table is None else deal_hits(label, table, layout, buckets, pool)
        for label, table in (("calibration", job.calibrate_on), ("held-out", job.held_out))
    )
    require_grade_column(layout, [table.without_users for table in (calibrate_on, held_out) if table])
    if job.user_attributes is not None:
        users, side_tables = deal_users(job.user_attributes, layout, side_tables, buckets, pool)
    tables = UserTables(pairs, held_out, calibrate_on, users)
    hidden = [one for one in exclude if isinstance(one, HiddenItems)]
    return make_large_market(scores, tables, hidden, job.sample, problem, side_tables, job.rules, pool)
