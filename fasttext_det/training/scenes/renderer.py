"""One scene from start to finish: lay it out, frame it, photograph it, label it."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import photo_layouts, print_layouts
from .backgrounds import Scenery
from .camera import Camera, photograph
from .canvas import Canvas, bounding_box
from .composing import Composer
from .dice import Dice
from .fonts import Font, FontPicker
from .labels import Scene, label, line_heights
from .typesetting import Typesetter
from .wording import CASED_SCRIPTS, SCRIPTS


class _Kind(NamedTuple):
    share: float
    layout: Callable[[Composer, int, int], Canvas]
    camera: Camera


_OUTDOORS = Camera(light=0.8, blur=0.8, noise=0.6, jpeg=0.5, strength=1, flash=0.2, dapples=0.14)
_STREET = Camera(light=0.9, blur=0.95, noise=0.6, jpeg=0.6, strength=1, flash=0.08, dapples=0.08)
_SCANNER = Camera(light=0.4, blur=0.6, noise=0.4, jpeg=0.4, strength=0.75)
_KINDS = {
    "overlay": _Kind(4, photo_layouts.overlay, Camera(light=0, blur=0.5, noise=0.5, jpeg=0.4, strength=0.5)),
    "sign": _Kind(32, photo_layouts.sign, _OUTDOORS),
    "street": _Kind(15, photo_layouts.street, _STREET),
    "caption": _Kind(7, photo_layouts.caption, Camera(light=0, blur=0.5, noise=0.2, jpeg=0.7, strength=0.8)),
    "screen": _Kind(
        8, print_layouts.screen, Camera(light=0.04, blur=0.15, noise=0.04, jpeg=0.2, strength=0.6)
    ),
    "banner": _Kind(
        14, print_layouts.banner, Camera(light=0.1, blur=0.3, noise=0.1, jpeg=0.45, strength=0.7)
    ),
    "page": _Kind(5, print_layouts.page, _SCANNER),
    "receipt": _Kind(7, print_layouts.receipt, _SCANNER),
    "clutter": _Kind(8, photo_layouts.clutter, Camera(light=0.6, blur=0.65, noise=0.5, jpeg=0.4, strength=1)),
}
KINDS = tuple(_KINDS)
_SCRIPT_SHARES = dict(zip(SCRIPTS, (65, 4, 2, 15, 4, 4, 3, 3), strict=True))
_MEAN_AREA = 384 * 288
_CLOSE_CROP_CHANCE = 0.04
# Scripts with more strokes to a line's height bear this much less blur.
_DENSE_SCRIPT_PENALTY = 1.4
# Now and then no block finds room, or none survives the camera.
_ATTEMPTS = 4


def _close_crop(dice: Dice, canvas: Canvas) -> Canvas:
    """One line with little or no margin, as another program's crop would have it."""
    box = bounding_box(dice.choice(canvas.lines))
    box = box.grown(*[dice.choice((0, 0, dice.uniform(0, 0.3) * box.height))] * 2).overlap(canvas.bounds)
    return canvas.cropped(box) if min(box.width, box.height) >= 10 else canvas


class SceneRenderer:
    """Draws labelled scenes from `fonts`, on text-free `photos` if there are any. Use one per thread."""

    def __init__(self, fonts: Sequence[Font], photos: Sequence[Path]) -> None:
        self._fonts = FontPicker(fonts)
        if not self._fonts.scripts:
            raise ValueError("scenes need at least one font")
        self._scenery = Scenery(photos)
        self._typesetter = Typesetter()

    @property
    def scripts(self) -> tuple[str, ...]:
        """The scripts that the fonts can write."""
        return self._fonts.scripts

    def render(self, rng: np.random.Generator, kind: str | None = None, script: str | None = None) -> Scene:
        """A scene that depends on `rng` alone. A kind or script that is not given is drawn from the mix."""
        if kind is not None and kind not in _KINDS:
            raise ValueError(f"unknown kind of scene {kind!r}; choose from {', '.join(KINDS)}")
        if script is not None and script not in self.scripts:
            raise ValueError(
                f"no font for the script {script!r}; these fonts cover {', '.join(self.scripts)}"
            )
        dice = Dice(int(rng.integers(1 << 63)))
        kind = kind or dice.weighted({name: each.share for name, each in _KINDS.items()})
        bilingual = script is None and "latin" in self.scripts
        script = script or dice.weighted({name: _SCRIPT_SHARES[name] for name in self.scripts})
        composer = Composer(dice, self._scenery, self._fonts, self._typesetter, script, bilingual)
        for _ in range(_ATTEMPTS):
            scene = self._attempt(composer, kind)
            if len(scene.lines) or kind == "clutter":
                break
        return scene

    def _attempt(self, composer: Composer, kind: str) -> Scene:
        dice = composer.dice
        area, aspect = _MEAN_AREA * dice.uniform(0.75, 1.2), dice.log_uniform(0.8, 2.2)
        canvas = _KINDS[kind].layout(composer, int(math.sqrt(area * aspect)), int(math.sqrt(area / aspect)))
        line_height = 20.0
        if canvas.lines:
            # The smallest lines may be lost to blur, as they are in real photos.
            heights = np.sort(line_heights(np.stack(canvas.lines)))
            line_height = float(heights[len(heights) // 6])
            if kind != "overlay" and dice.chance(_CLOSE_CROP_CHANCE):
                canvas = _close_crop(dice, canvas)
        density = _DENSE_SCRIPT_PENALTY if composer.script not in CASED_SCRIPTS else 1
        image, blur = photograph(dice, canvas.image, _KINDS[kind].camera, line_height / density)
        return label(canvas, image, blur * density)
