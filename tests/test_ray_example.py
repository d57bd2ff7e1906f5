import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from sample_images import blank, encode, encode_pages, invoke, records_in, sign, three_pages

EXAMPLE = Path(__file__).parents[1] / "examples/ray_data.py"

ON_A_LOCAL_CLUSTER = """
import runpy, sys, ray
scratch, *sys.argv = sys.argv[1:]
ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20, _temp_dir=scratch)
assert ray.util.get_node_ip_address() == "127.0.0.1"
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def offline_environment(home):
    # With no cluster description, Ray asks the cloud's metadata address even when usage reporting is off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        **os.environ,
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_DATA_USAGE_DISABLED": "1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this binds Ray to loopback
    }


@pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")
def test_ray_gives_the_commands_records(tmp_path):
    from pyarrow import parquet

    files = {"a.png": encode(sign()), "b.png": encode(blank()), "c.tif": encode_pages(three_pages())}
    files |= {"cut.png": encode(sign())[:900], "empty.png": b""}
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    with tempfile.TemporaryDirectory() as scratch:  # short enough to hold Ray's sockets
        command = [
            sys.executable,
            "-c",
            ON_A_LOCAL_CLUSTER,
            scratch,
            EXAMPLE,
            tmp_path / "in",
            tmp_path / "out",
        ]
        subprocess.run(command, env=offline_environment(tmp_path), check=True, timeout=300)
    rows = parquet.read_table(tmp_path / "out").to_pylist()
    records = [{key: value for key, value in row.items() if value is not None} for row in rows]
    records.sort(key=lambda record: (record["path"], record.get("page")))
    assert records == records_in(invoke("detect", tmp_path / "in", "-j1").stdout)
    assert len(records) == 7
