"""What a run learns from: fonts, text-free photos and labelled images, each with a fifth held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fasttext_det.evaluation import LabelError, LabelledImage, read_labelled_folder, split
from fasttext_det.evaluation.labels import Split
from fasttext_det.files import has_image_suffix
from fasttext_det.training.real_scenes import cut_scene
from fasttext_det.training.scenes import Font, Scene, SceneRenderer, find_fonts, split_fonts


@dataclass
class Sources:
    fonts: list[Font]
    photos: list[LabelledImage]  # free of text
    labelled: dict[Path, list[LabelledImage]]  # by folder

    @cached_property
    def _renderer(self) -> SceneRenderer:
        return SceneRenderer(self.fonts, [photo.path for photo in self.photos])

    def synthetic_scene(
        self, rng: np.random.Generator, kind: str | None = None, script: str | None = None
    ) -> Scene:
        """`script` is a preference, which lapses if no font covers it."""
        return self._renderer.render(rng, kind, script if script in self._renderer.scripts else None)

    def scenery(self, rng: np.random.Generator) -> Scene:
        """A scene without text."""
        if not self.photos:
            return self.synthetic_scene(rng, "clutter")
        return cut_scene(self.photos[rng.integers(len(self.photos))], rng)

    def real_scene(self, rng: np.random.Generator) -> Scene:
        """Folders are drawn by the root of their size, so that a large one does not drown a small one."""
        folders = list(self.labelled.values())
        shares = np.sqrt([len(images) for images in folders])
        images = folders[rng.choice(len(folders), p=shares / shares.sum())]
        return cut_scene(images[rng.integers(len(images))], rng)

    def mixed_scene(self, rng: np.random.Generator, real_share: float, scenery_share: float) -> Scene:
        draw = rng.random()
        if draw < scenery_share:
            return self.scenery(rng)
        if draw < scenery_share + real_share and self.labelled:
            return self.real_scene(rng)
        return self.synthetic_scene(rng)

    def summary(self) -> dict[str, Any]:
        """For the model file. It names folders by their last two parts, and no more of the machine."""
        return {
            "font_families": sorted({font.family for font in self.fonts}),
            "photos": len(self.photos),
            "labelled_images": {
                "/".join(folder.parts[-2:]): len(images) for folder, images in self.labelled.items()
            },
        }


def gather_sources(
    font_folders: Sequence[Path] = (), photo_folders: Sequence[Path] = (), data_folders: Sequence[Path] = ()
) -> tuple[Sources, Sources]:
    """The sources to train on, and those held out for validation."""
    training_fonts, held_out_fonts = split_fonts(find_fonts(font_folders))
    photos = [_read_photos(folder) for folder in photo_folders]
    labelled = {folder.resolve(): read_labelled_folder(folder) for folder in data_folders}

    def part_of(fonts: list[Font], part: Split) -> Sources:
        text_free = [photo for folder in photos for photo in split(folder, part) if not len(photo.quads)]
        parts = {folder: split(images, part) for folder, images in labelled.items()}
        return Sources(fonts, text_free, {folder: images for folder, images in parts.items() if images})

    return part_of(training_fonts, "train"), part_of(held_out_fonts, "validation")


def _read_photos(folder: Path) -> list[LabelledImage]:
    """Where the photos have label files, those tell which of them hold text."""
    if any(folder.rglob("gt_*.txt")):
        return read_labelled_folder(folder)
    paths = sorted(path for path in folder.rglob("*") if has_image_suffix(path.name) and path.name[0] != ".")
    if not paths:
        raise LabelError(f"{folder} holds no images")
    return [LabelledImage(path, np.empty((0, 4, 2), np.float32), ()) for path in paths]
