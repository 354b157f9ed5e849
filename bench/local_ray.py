"""A Ray cluster that stays on this machine, for bulk.py and the tests. Import it before Ray."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Despite its name, the first makes a node take the loopback address on Linux too.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

import ray
import ray.data


@contextmanager
def local_cluster(cpus: int) -> Iterator[None]:
    """Its workers have an empty home and may download nothing, so they have only what they are sent."""
    with tempfile.TemporaryDirectory(prefix="ray-") as home:
        # Without this file Ray asks the clouds' metadata addresses where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        caches = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"), home)
        with mock.patch.dict(os.environ, caches, HF_HUB_OFFLINE="1"):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                object_store_memory=2**30,
                include_dashboard=False,
                _temp_dir=home,
            )
        ray.data.DataContext.get_current().enable_progress_bars = False
        try:
            yield
        finally:
            ray.shutdown()
