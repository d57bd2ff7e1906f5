"""The part of the frame to search: named, or given by its corners."""

import math
from collections.abc import Sequence

from fasttext_det.detections import Box

Region = str | Sequence[float] | None

_SHARES = {"half": 1 / 2, "third": 1 / 3, "quarter": 1 / 4}
_NAMED = {f"top-{name}": (0, 0, 1, share) for name, share in _SHARES.items()} | {
    f"bottom-{name}": (0, 1 - share, 1, 1) for name, share in _SHARES.items()
}


def parse_region(region: Region) -> tuple[float, ...]:
    """x0, y0, x1, y1: fractions of the frame if none is above 1, and otherwise pixels."""
    if region is None:
        return (0, 0, 1, 1)
    if isinstance(region, str) and region in _NAMED:
        return _NAMED[region]
    try:
        x0, y0, x1, y1 = map(float, region.split(",") if isinstance(region, str) else region)
    except TypeError, ValueError:
        raise ValueError(
            f"a region is x0,y0,x1,y1 in pixels or fractions, or one of {', '.join(_NAMED)}; not {region!r}"
        ) from None
    if not (0 <= x0 < x1 < math.inf and 0 <= y0 < y1 < math.inf):
        raise ValueError(f"a region x0,y0,x1,y1 needs 0 <= x0 < x1 and 0 <= y0 < y1, unlike {region!r}")
    if max(x1, y1) > 1 and any(0 < value < 1 for value in (x0, y0, x1, y1)):
        raise ValueError(f"the region {region!r} mixes pixels and fractions")
    return (x0, y0, x1, y1)


def region_box(corners: Sequence[float], width: int, height: int) -> Box:
    """The region's pixels in a frame. It starts on even ones, where colour samples do."""
    across, down = (width, height) if max(corners) <= 1 else (1, 1)
    x0, y0, x1, y1 = (
        round(value * scale, 6) for value, scale in zip(corners, (across, down) * 2, strict=True)
    )
    return int(x0) // 2 * 2, int(y0) // 2 * 2, min(math.ceil(x1), width), min(math.ceil(y1), height)
