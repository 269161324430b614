"""The networks that agents and objectives are built from. All of them take codes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import ClassVar, Protocol

import torch
from torch import Tensor, nn

from skillgeo.agents.networks.config import MOST_DEPTH, MOST_WIDTH
from skillgeo.agents.networks.features import Features
from skillgeo.agents.networks.layers import Convolutions, Waves
from skillgeo.arrays import Array, IntArray
from skillgeo.errors import UserError

_MOST_WEIGHTS = 1 << 27  # in one network; training holds four floats for each
_DENSE = 32  # a whole table is the faster way, up to this many cells for each row that is wanted
_CHUNK = 1 << 21  # floats at a time
_IMITATION_STEPS, _IMITATION_RATE = 60, 2.0  # the rate is for a width of 1
_DOUBT = 0.07  # of an imitated action, so that a better one can still be found


class SkillCoding(Protocol):
    """What a network must know of a kind of skill."""

    discrete: ClassVar[bool]

    @property
    def size(self) -> int: ...

    @property
    def columns(self) -> int: ...

    def from_columns(self, columns: Tensor) -> Tensor: ...

    def vectors(self, skills: Tensor) -> Tensor: ...


def adam(
    parameters: Iterable[nn.Parameter], learning_rate: float, weight_decay: float = 0.0
) -> torch.optim.Optimizer:
    """Fused Adam: with networks this small, a step is mostly the overhead that fusing saves."""
    return torch.optim.AdamW(
        [{"params": list(parameters)}], learning_rate, weight_decay=weight_decay, fused=True
    )


def fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 itself. Emulating that is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def _layers(sizes: list[int], activation: type[nn.Module]) -> nn.Sequential:
    """An activation, then a linear map, for each step along `sizes`."""
    return nn.Sequential(*(m for pair in pairwise(sizes) for m in (activation(), nn.Linear(*pair))))


def _check_size(inputs: int, width: int, depth: int, outputs: int) -> None:
    weights = width * (inputs + max(0, depth - 1) * width + outputs) if depth else inputs * outputs
    if width > MOST_WIDTH or depth > MOST_DEPTH or weights > _MOST_WEIGHTS:
        raise UserError(
            f"A network of width {width:,} and depth {depth:,}, from {inputs:,} inputs to "
            f"{outputs:,} outputs, is too large. The limits are a width of {MOST_WIDTH:,}, a depth "
            f"of {MOST_DEPTH} and {_MOST_WEIGHTS:,} weights."
        )


class Encoder(nn.Module):
    """Codes to (N, outputs), through `depth` hidden layers.

    Images pass a small CNN first, and coordinates gain sinusoids unless `waves` is off. In a
    finite world, each distinct observation of a batch is evaluated once.
    """

    def __init__(
        self,
        features: Features,
        outputs: int,
        width: int,
        depth: int,
        activation: type[nn.Module] = nn.ReLU,
        waves: bool = True,
    ) -> None:
        super().__init__()
        self.features, config = features, features.config
        self.convolutions = nn.ModuleList(
            Convolutions(shape, config.stride or 2, config.leak) for _, shape in features.images
        )
        plain = torch.ones(features.size, dtype=torch.bool)
        for pixels, _ in features.images:
            plain[pixels] = False
        self.plain = nn.Buffer(plain.nonzero()[:, 0], persistent=False)
        inputs = len(self.plain) + sum(cnn.size for cnn in self.convolutions)  # type: ignore[misc]
        self.waves = None
        if waves and config.frequencies and features.reals:
            self.waves = Waves(features.reals, config.frequencies, features.count)
            inputs += self.waves.size
        _check_size(inputs, width, depth, outputs)
        sizes = [*[width] * depth, outputs]
        self.first = nn.Linear(inputs, sizes[0])
        normed = config.image_norm and features.images and depth
        self.norm = nn.LayerNorm(width, elementwise_affine=False) if normed else nn.Identity()
        self.rest = _layers(sizes, activation)
        if features.is_one_hot:  # one input is on at a time, so the fan-in is 1
            nn.init.normal_(self.first.weight)

    def forward(self, codes: Tensor) -> Tensor:
        if not self.features.are_numbers(codes):
            return self.evaluate(codes)
        distinct, index = self.features.distinct(codes)
        return self.evaluate(distinct).index_select(0, index)

    def evaluate(self, codes: Tensor) -> Tensor:
        """The same as a call, for codes that are known to be distinct."""
        if self.features.is_one_hot:
            hidden = self.first.weight.T.index_select(0, codes[:, 0].long()) + self.first.bias
        else:
            hidden = self.norm(self.first(self._inputs(self.features(codes))))
        result: Tensor = self.rest(hidden)
        return result

    def _inputs(self, values: Tensor) -> Tensor:
        pairs = zip(self.convolutions, self.features.images, strict=True)
        extras = [cnn(values[:, pixels]) for cnn, (pixels, _) in pairs]
        extras += [self.waves(values)] if self.waves else []
        return torch.cat([values[:, self.plain], *extras], dim=1) if extras else values


class Product(nn.Module):
    """Multiplies the skill into the first hidden layer. It suits any skills and observations."""

    def __init__(
        self, features: Features, skills: SkillCoding, outputs: int, width: int, depth: int
    ) -> None:
        super().__init__()
        _check_size(2 * skills.size, width, depth, outputs)
        self.skills = skills
        self.encoder = Encoder(features, width, width, 0)
        self.modulation = nn.Linear(skills.size, 2 * width, bias=False)
        nn.init.normal_(self.modulation.weight, std=0.5)
        self.rest = _layers([*[width] * depth, outputs] if depth else [width], nn.ReLU)

    def forward(self, rows: Tensor) -> Tensor:
        """(N, outputs) for rows that hold a code, then a skill."""
        split = -self.skills.columns
        return self._modulate(self.encoder(rows[:, :split]), rows[:, split:])

    def grid(self, codes: Tensor, columns: Tensor) -> Tensor:
        """(K, N, outputs): every skill at every observation."""
        hidden = self.encoder(codes)
        together = max(1, _CHUNK // hidden.numel())
        return torch.cat(
            [self._modulate(hidden, some[:, None]) for some in torch.split(columns, together)]
        )

    def _modulate(self, hidden: Tensor, columns: Tensor) -> Tensor:
        vectors = self.skills.vectors(self.skills.from_columns(columns.flatten(0, -2)))
        gain, shift = self.modulation(vectors).view(*columns.shape[:-1], -1).chunk(2, dim=-1)
        result: Tensor = self.rest(torch.addcmul(shift, hidden, 1 + gain))
        return result


class Heads(nn.Module):
    """One shared trunk, and a linear head for each skill: for discrete skills in a finite world."""

    def __init__(
        self, features: Features, skills: SkillCoding, outputs: int, width: int, depth: int
    ) -> None:
        super().__init__()
        _check_size(0, width, depth, skills.size * outputs)
        self.features = features
        self.trunk = Encoder(features, width, width, depth - 1, nn.Tanh)
        self.weight = nn.Parameter(torch.zeros(skills.size, outputs, width))
        self.bias = nn.Parameter(torch.zeros(skills.size, outputs))
        self._held: tuple[Tensor, Tensor] | None = None  # a table, and which rows it lacks

    def forward(self, rows: Tensor) -> Tensor:
        codes, skills = rows[:, :-1], rows[:, -1].long()
        if self._held is not None and self._fill(codes, *self._held):
            table, index = self._held[0], codes[:, 0].long()
        else:
            codes, index = self.features.distinct(codes)
            if len(codes) * len(self.bias) > _DENSE * len(rows):
                hidden = self.trunk.evaluate(codes).tanh().index_select(0, index)
                products = self.weight.index_select(0, skills) * hidden[:, None]
                return products.sum(2) + self.bias.index_select(0, skills)
            table = self._table(codes)
        return table.flatten(0, 1).index_select(0, torch.add(skills, index, alpha=len(self.bias)))

    def grid(self, codes: Tensor, columns: Tensor) -> Tensor:
        """(K, N, outputs): every skill at every observation."""
        return self._table(codes, columns[:, 0].long()).transpose(0, 1)

    def _table(self, codes: Tensor, skills: Tensor | slice = slice(None)) -> Tensor:
        """(N, K, outputs), in one product."""
        weight, bias = self.weight[skills], self.bias[skills]
        hidden = self.trunk.evaluate(codes).tanh()
        flat = nn.functional.linear(hidden, weight.flatten(0, 1), bias.flatten())
        return flat.view(-1, *bias.shape)

    @torch.no_grad()
    def _fill(self, codes: Tensor, table: Tensor, lacking: Tensor) -> bool:
        """Add the rows that `codes` need to the held table, if it has a place for them all."""
        numbers, met = codes[:, 0].long(), self.features.codec.met
        if not self.features.are_numbers(codes) or met > len(table):
            return False
        missing = lacking.index_select(0, numbers)
        if missing.any():  # a small world is done in one go
            new = (
                lacking[:met].nonzero()[:, 0]
                if met <= len(codes)
                else torch.unique(numbers[missing])
            )
            table[new], lacking[new] = self._table(new[:, None].float()), False
        return True

    @contextmanager
    def held(self) -> Iterator[None]:
        """Evaluate each observation once, for a stretch in which the parameters do not change."""
        table = self.bias.new_empty(self.features.count or 0, *self.bias.shape)
        self._held = table, torch.ones(len(table), dtype=torch.bool, device=table.device)
        try:
            yield
        finally:
            self._held = None

    @torch.no_grad()
    def copy_heads(self, skills: IntArray, donors: IntArray) -> None:
        """Make the head of each of `skills` a copy of its donor's."""
        for parameter in (self.weight, self.bias):
            parameter[skills.tolist()] = parameter[donors.tolist()]

    def imitate(self, rows: Tensor, actions: Tensor) -> None:
        """Start afresh the head of each skill in `rows`, and fit its logits to these actions."""
        skills, owners = torch.unique(rows[:, -1].long(), return_inverse=True)
        with torch.no_grad():
            hidden = self.trunk(rows[:, :-1]).tanh()[:, None]
        weight = nn.Parameter(torch.zeros_like(self.weight[skills]))
        optimizer = adam([weight], _IMITATION_RATE / weight.shape[2])
        for _ in range(_IMITATION_STEPS):
            logits = (weight.index_select(0, owners) * hidden).sum(2)
            loss = nn.functional.cross_entropy(logits, actions, label_smoothing=_DOUBT)
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        with torch.no_grad():
            self.weight[skills], self.bias[skills] = weight, 0.0


@contextmanager
def held_tables(networks: Iterable[nn.Module]) -> Iterator[None]:
    """`Heads.held`, for those of `networks` that have heads."""
    with ExitStack() as stack:
        for network in networks:
            if isinstance(network, Heads):
                stack.enter_context(network.held())
        yield


def has_table(features: Features, skills: SkillCoding) -> bool:
    """Whether each skill gets a head of its own."""
    count, limit = features.count, features.config.table_limit
    return skills.discrete and count is not None and count * skills.size <= limit


def skill_network(
    features: Features, skills: SkillCoding, outputs: int, width: int, depth: int
) -> Heads | Product:
    """A network from rows that hold a code, then a skill, to (N, outputs)."""
    kind = Heads if has_table(features, skills) else Product
    return kind(features, skills, outputs, width, depth)


@torch.no_grad()
def skill_outputs(network: nn.Module, codes: Array, columns: Array) -> Tensor:
    """(K, N, outputs) of a `skill_network`, which reads each observation once."""
    assert isinstance(network, Heads | Product)
    device = next(network.parameters()).device
    skills = torch.as_tensor(columns, dtype=torch.float32, device=device)
    chunks = torch.split(torch.as_tensor(codes, device=device), max(1, _CHUNK // codes.shape[1]))
    return torch.cat([network.grid(some, skills) for some in chunks], dim=1)
