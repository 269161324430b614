"""Skills side by side, as the environment renders them."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from skillgeo.arrays import Array, in_use
from skillgeo.envs.adapters.choice import adapter_for
from skillgeo.envs.lookup import summary
from skillgeo.envs.models.model import Model
from skillgeo.envs.rollouts.episodes import stream
from skillgeo.envs.simulator import Act, Env
from skillgeo.envs.simulators.copies import modelled_copies
from skillgeo.envs.spec import OFF, EnvSpec
from skillgeo.errors import UserError

_GUTTER, _CAPTION = 8, 18  # pixels
_ACROSS = 4
_FEWEST_FPS, _MOST_FPS = 8, 25


class CannotRender(UserError):
    """The environment draws no pictures, most often for want of a graphics library."""


@dataclass(frozen=True)
class Film:
    frames: list[Image.Image]
    fps: float

    def gif(self) -> bytes:
        first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in self.frames)
        file = io.BytesIO()
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / self.fps, loop=0)
        return file.getvalue()

    def mp4(self) -> bytes:
        from imageio_ffmpeg import write_frames

        with TemporaryDirectory() as folder:
            path = Path(folder, "film.mp4")
            size = self.frames[0].size
            with closing(write_frames(str(path), size, fps=self.fps, macro_block_size=2)) as writer:
                writer.send(None)
                for frame in self.frames:
                    writer.send(frame.tobytes())
            return path.read_bytes()


def heaviest(skills: Any, count: int) -> Array:
    """Up to `count` of a set of `Skills`, in their own order, and none that is out of use."""
    return np.asarray(skills.skills[np.sort(in_use(skills.weights)[:count])])


def record_film(
    spec: EnvSpec,
    act: Act,
    skills: Array,
    horizon: int,
    seed: int,
    *,
    frames: int,
    size: int,
    model: Model | None = None,
    on_start: Callable[[], object] | None = None,
) -> Film:
    """One episode of each skill, all from the same seed, in panels at most `size` pixels a side.

    Steps are skipped evenly if there are more than `frames` of them.
    """
    with spec.make() as plain:
        if "rgb_array" not in plain.metadata.get("render_modes", ()):
            raise CannotRender(f"{spec.name} cannot be filmed: it has no render mode rgb_array.")
    stride = math.ceil(horizon / frames)
    try:
        camera = _Camera(spec.make("rgb_array", OFF), stride, horizon, size)
    except UserError as error:
        raise CannotRender(f"With render_mode=rgb_array, {error}") from error
    reels = []
    with closing(modelled_copies([camera], model, horizon)) as one:
        for skill in skills[:, None]:
            if on_start is not None:
                on_start()
            camera.reel = []
            reels.append(camera.reel)
            for steps in stream(one, lambda seen, _, skill=skill: act(seen, skill), seed):  # type: ignore[misc]
                if camera.failure is not None:
                    raise CannotRender(f"{spec.name} could not be drawn: {camera.failure}")
                if steps.ended[0]:
                    break
        fps = (camera.metadata.get("render_fps") or _FEWEST_FPS) / stride
    return Film(
        _side_by_side(reels, list(map(_label, skills))), min(max(fps, _FEWEST_FPS), _MOST_FPS)
    )


class _Camera(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds the pictures of one episode to `reel`, its last included, before any reset."""

    def __init__(self, env: Env, stride: int, horizon: int, size: int) -> None:
        super().__init__(env)
        self.reel: list[Image.Image] = []
        self.failure: str | None = None
        self._adapter = adapter_for(env)
        self._stride, self._horizon, self._size, self._steps = stride, horizon, size, 0

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self._steps = 0
        if not self.reel:
            self._shoot()
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        _, _, terminated, truncated, _ = result = self.env.step(action)
        self._steps += 1
        if (
            terminated
            or truncated
            or self._steps == self._horizon
            or not self._steps % self._stride
        ):
            self._shoot()
        return result

    def _shoot(self) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # graphics libraries complain of a missing display
                pixels = np.asarray(self._adapter.render(self.env, self._size), np.uint8)
            picture = Image.fromarray(pixels).convert("RGB")
        except Exception as error:
            self.failure = (
                self.failure or f"{summary(error)}. {self._adapter.drawing_advice}".strip()
            )
            return
        scale = self._size / max(picture.size)
        fitted = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
        self.reel.append(picture.resize(fitted, Image.Resampling.BOX))


def _label(skill: Array) -> str:
    if not skill.ndim:
        return f"skill {skill}"
    return f"skill ({', '.join(f'{z:.2f}' for z in skill[:3])}{', ...' * (len(skill) > 3)})"


def _side_by_side(reels: list[list[Image.Image]], labels: Sequence[str]) -> list[Image.Image]:
    """A reel that ends early stays on its last picture."""
    width, height = reels[0][0].size
    pitch = (width + _GUTTER, height + _CAPTION + _GUTTER)
    across = min(len(reels), max(_ACROSS, math.isqrt(len(reels))))
    size = (across * pitch[0] + _GUTTER, math.ceil(len(reels) / across) * pitch[1])
    sheet = Image.new("RGB", (size[0] + size[0] % 2, size[1] + size[1] % 2), "white")  # for MP4
    pen, font, corners = ImageDraw.Draw(sheet), ImageFont.load_default(12), []
    for index, label in enumerate(labels):
        left, top = _GUTTER + index % across * pitch[0], _CAPTION + index // across * pitch[1]
        pen.text((left, top - _CAPTION + 2), label, fill="black", font=font)
        pen.rectangle((left - 1, top - 1, left + width, top + height), outline="grey")
        corners.append((left, top))
    frames = []
    for moment in range(max(map(len, reels))):
        for reel, corner in zip(reels, corners, strict=True):
            sheet.paste(reel[min(moment, len(reel) - 1)], corner)
        frames.append(sheet.copy())
    return frames
