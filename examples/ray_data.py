"""Find text in every file under a folder or bucket with Ray Data, and write the records as Parquet.

pip install 'fasttext-det[ray]'
python examples/ray_data.py photos/ results/
"""

import sys

import pyarrow as pa
import ray

from fasttext_det import Detector, detect_records

# Stated in full, so that a batch with no errors and one with no boxes have the same columns.
SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "page": pa.int32(),
        "pages": pa.int32(),
        "width": pa.int32(),
        "height": pa.int32(),
        "boxes": pa.list_(pa.list_(pa.int32())),
        "scores": pa.list_(pa.float64()),
        "error": pa.string(),
    }
)


def detect_batch(files: pa.Table, detector: Detector) -> pa.Table:
    records = [
        record
        for file in files.to_pylist()
        for record in detect_records(detector, file["bytes"], file["path"])
    ]
    return pa.Table.from_pylist(records, SCHEMA)


def detect_all(source: str, destination: str, detector: Detector) -> None:
    files = ray.data.read_binary_files(source, include_paths=True)
    records = files.map_batches(
        detect_batch,
        fn_kwargs={"detector": detector},
        batch_format="pyarrow",
        batch_size=32,
        udf_modifying_row_count=True,  # a file gives one record for each page
    )
    records.write_parquet(destination, mode="error")  # Ray's default would add to an earlier run's files


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    detect_all(sys.argv[1], sys.argv[2], Detector())
