"""Routes data sets on Ray Data. Each worker is sent the router with its model, and loads it once."""

import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import ray.data

from turnout._core import UsageError
from turnout._data import reusable
from turnout._router import Router
from turnout._types import RouteOptions, StrPath
from turnout.ray import _json_lines
from turnout.ray._worker import Job, TableWorker

__all__ = ["route", "route_json_lines"]

_BLOCK_ROWS = 16384
_SAMPLE_ROWS = 1000


def _job(router: Router | StrPath, column: str | None, prefix: str, options: RouteOptions) -> Job:
    if isinstance(router, str | os.PathLike):
        router = Router.load(router, threads=1)
    if not isinstance(router, Router):
        raise TypeError(f"router: expected a Router or its file, not {type(router).__name__}")
    options = reusable(options)
    router.route_batch([], **options)  # refuses bad options here, and not in a worker
    contents = ray.put(router.to_bytes(bundle=router.info.method != "llm"))
    return Job(contents, column, prefix, options, router._llm)


def _map(dataset: Any, worker: type, workers: int | None, *arguments: object) -> Any:
    # A block is what a worker takes, or repeats after a crash. One of Ray's may hold millions of texts.
    return dataset.repartition(target_num_rows_per_block=_BLOCK_ROWS).map_batches(
        worker,
        fn_constructor_args=arguments,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
        batch_size=None,
        batch_format="pyarrow",
        udf_modifying_row_count=False,
    )


def route(
    dataset: ray.data.Dataset,
    router: Router | StrPath,
    *,
    column: str | None = None,
    prefix: str = "turnout_",
    workers: int | None = None,
    **options: Unpack[RouteOptions],
) -> ray.data.Dataset:
    """Adds the columns route, verdict, certainty, confidence, in_scope, declined, decision and error.

    prefix: what their names start with.
    column: the one with texts or lists of messages; by default `text` or `messages`, with `current_route`.
    workers: how many, each on one core; by default Ray adds them as it can.
    options: those of `Router.route`.
    """
    if not isinstance(dataset, ray.data.Dataset):
        raise TypeError(f"dataset: expected a Dataset of Ray Data, not {type(dataset).__name__}")
    return _map(dataset, TableWorker, workers, _job(router, column, prefix, options))


def route_json_lines(
    paths: StrPath | Sequence[StrPath],
    router: Router | StrPath,
    *,
    column: str | None = None,
    keep: Mapping[str, type] | None = None,
    prefix: str = "turnout_",
    workers: int | None = None,
    filesystem: Any = None,
    **options: Unpack[RouteOptions],
) -> ray.data.Dataset:
    """`route` for files of JSON Lines, where Ray's own reader would fail the job at a malformed line.

    It also adds the columns file, line and other. The last has, as JSON, whatever fits no column of `keep`.

    paths: files or folders, local or such as s3://...; a file may be compressed.
    keep: the keys that become columns, each with str, int, float or bool; by default, as in the first rows.
    filesystem: one of pyarrow's, as for `ray.data.read_json`.
    """
    job = _job(router, column, prefix, options)
    files = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    source = _json_lines.LineSource(files, filesystem=filesystem)
    if keep is None:
        keep = _json_lines.find_types(itertools.islice(source.lines(), _SAMPLE_ROWS))
    for key, kind in keep.items():
        if kind not in _json_lines.ARROW_TYPES:
            raise UsageError(f"keep: {key!r} cannot be {kind!r}; use str, int, float or bool")
    job.check_names(keep, _json_lines.ADDED_NAMES)
    return _map(ray.data.read_datasource(source), _json_lines.LineWorker, workers, job, dict(keep))
