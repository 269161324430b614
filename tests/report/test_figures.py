import io
import re
from types import SimpleNamespace

import numpy as np
import pytest
from menus import always, even, menu
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.special import rel_entr

from skillgeo.analysis.config import AnalysisConfig
from skillgeo.analysis.plane import choose_plane
from skillgeo.analysis.records import Bounds
from skillgeo.analysis.skills import SkillSet
from skillgeo.geometry.compact import CompactSkills
from skillgeo.report.figures import style, triangle
from skillgeo.report.figures.curves import draw_learning
from skillgeo.report.figures.maps import MapLayout, draw_maps
from skillgeo.report.figures.marginals import StateFigures
from skillgeo.report.figures.panels import Panel, Scale
from skillgeo.report.figures.sphere import draw_around_centre
from skillgeo.report.page import number


def grid(places):
    nothing = np.zeros(len(places), dtype=bool)
    return MapLayout.fit(np.array(places, dtype=float), nothing, nothing)


def test_states_in_one_cell_add_their_shares_but_not_their_rewards():
    shared = grid([[0, 0], [0, 0], [2, 0], [np.nan, np.nan]])
    assert (shared.shape, shared.shared) == ((1, 3), True)
    row = np.array([[0.1, 0.2, 0.0, 0.7]])
    np.testing.assert_allclose(shared.gather(row, Scale("")), [[0.3, np.nan, np.nan]])
    np.testing.assert_allclose(shared.gather(row, Scale("", shares=False)), [[0.2, np.nan, 0]])


def test_scattered_places_make_no_map():
    assert grid(np.random.default_rng(0).random((500, 2))) is None
    assert grid([[0, 0], [10**6, 1]]) is None
    assert grid([[-0.5, 0.25], [0.5, 0.75]]).shape == (2, 2)


def test_mass_is_drawn_where_its_state_lies():
    square = grid([[0, 0], [1, 0], [0, 1], [1, 1]])

    def centre_of_mass(state):
        png = draw_maps(square, [Panel("", np.eye(4)[[state]], [""])]).png
        pixels = np.asarray(Image.open(io.BytesIO(png)), dtype=int)[:-80]
        return np.argwhere(pixels.sum(axis=-1) < 200).mean(axis=0)

    origin, right, below = map(centre_of_mass, range(3))
    assert right[1] - origin[1] > 100
    assert right[0] == pytest.approx(origin[0], abs=2)
    assert below - origin == pytest.approx((right - origin)[::-1], abs=2)


@pytest.mark.parametrize("mapped", [True, False])
def test_two_thousand_skills_on_a_thousand_states_stay_small(mapped):
    rng = np.random.default_rng(0)
    marginals, weights = rng.dirichlet(np.ones(1024), 2000), rng.dirichlet(np.ones(2000))
    compact = CompactSkills.from_dense(np.zeros((2000, 1024), int), marginals, 1)
    skills = SkillSet.evaluate(None, compact, weights, AnalysisConfig())
    analysis = SimpleNamespace(
        skills=skills, optimum=SimpleNamespace(skills=compact, weights=weights)
    )
    places = grid(np.argwhere(np.ones((32, 32)))) if mapped else None
    figures = StateFigures(analysis, list(map(str, range(1024))), places, "learned", "optimal")
    png = figures.skills().png
    assert figures.thinned
    assert len(png) < 2_000_000
    assert Image.open(io.BytesIO(png)).height < 1500


def test_a_large_map_is_cropped_to_where_the_time_is_spent():
    places = np.argwhere(np.ones((100, 100)))
    whole = grid(places)
    inside = (np.abs(places - [70, 20]) <= [10, 5]).all(axis=1)
    window = whole.around(inside[None] / inside.sum())
    assert window.shape == (11 + 4, 21 + 4)
    assert np.nansum(window.gather(inside[None] / inside.sum(), Scale(""))) == pytest.approx(1)
    assert window.room(1) > 4 * whole.room(1)
    assert whole.around(np.full((1, 10_000), 1e-4)) is whole


@pytest.mark.parametrize(("pace", "scale"), [(1e3, "log"), (1e6, "linear")])
def test_learning_that_is_over_early_gets_a_log_axis(pace, scale):
    rows = [
        {"step": step, "information": 1 - np.exp(-step / pace)} for step in [0, *2 ** np.arange(21)]
    ]
    analysis = {"capacity": None, "model": "none", "information": None}
    assert draw_learning(rows, analysis).figure.axes[0].get_xscale() == scale


def test_skills_that_every_plane_heaps_up_stand_apart_around_the_centre():
    reach = np.array([0.9] * 2 + [0.1] * 28)[:, None]
    mdp, config = menu(reach * np.eye(30) + (1 - reach) / 30), AnalysisConfig()
    policies = always(mdp, range(30))
    skills = SkillSet.evaluate(mdp, policies, even(30), config)
    compact = CompactSkills.from_dense(policies.argmax(axis=2), skills.marginals, 30)
    optimum = SimpleNamespace(skills=compact, weights=even(30), prior=skills.prior)
    assert choose_plane(skills, optimum, None)["plane_kind"] == "none"

    claims = {"missed_vertices": SimpleNamespace(evidence={})}
    analysis = SimpleNamespace(skills=skills, optimum=optimum, capacity=Bounds(3, 3), claims=claims)
    places = (
        draw_around_centre(analysis, None, "optimal").figure.axes[0].collections[0].get_offsets()
    )
    assert np.linalg.norm(places, axis=1) == pytest.approx(skills.radii)
    assert pdist(places).min() > 0.1 * skills.radii.min()


def test_the_sphere_lies_at_its_radius():
    axes = style.panel(style.canvas())
    centre = np.array([0.5, 0.3, 0.2])
    triangle.draw_sphere(axes, centre, 0.4)
    points = axes.lines[0].get_xydata()
    drawn = points[np.isfinite(points).all(axis=1)]
    assert 0 < len(drawn) < len(points)  # part of this sphere lies outside the triangle
    corners = np.column_stack([triangle.place(np.eye(3)), np.ones(3)])
    distributions = np.column_stack([drawn, np.ones(len(drawn))]) @ np.linalg.inv(corners)
    assert rel_entr(distributions.clip(0), centre).sum(axis=1) == pytest.approx(0.4, abs=1e-4)


def test_a_number_that_rounds_up_to_a_power_of_ten_is_written_out():
    assert [number(9999.7), number(999.7, 3), number(-99.5, 2)] == ["10,000", "1,000", "-100"]
    assert [number(9999.4), number(99.96, 3)] == ["9999", "100"]


@pytest.mark.parametrize(
    ("name", "fonts"),
    [("ρ ≤ −1…", {b"SkillgeoSans"}), ("a Жук", {b"SkillgeoSans", b"DejaVuSans"})],  # noqa: RUF001
)
def test_a_pdf_embeds_the_whole_font_only_for_letters_that_the_small_one_lacks(name, fonts, caplog):
    def draw():
        figure = style.canvas()
        figure.text(0.5, 0.5, name)
        return figure

    assert set(re.findall(rb"/BaseFont /\w+\+(\w+)", style.Picture(draw).pdf)) == fonts
    assert "findfont" not in caplog.text
