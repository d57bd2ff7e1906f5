# Every variant is built from one source.
from fasttext_det._engine_baseline import *  # noqa: F403
