from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from conftest import iou
from PIL import Image, ImageDraw
from scipy import ndimage
from shells import UP, discs, everything, sphere_points

import b3seg
from b3seg.edits.mesh import carve, paint, simplify
from b3seg.edits.mesh.surface import face_normals, surface

POINTS = sphere_points()


def solid(mesh):
    """As an independent library sees it: watertight, wound one way, and outward."""
    opened = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert opened.is_volume
    return opened


def meshed(scene, **choices):
    return b3seg.mesh(scene, everything(scene), **{"faces": 2000, **choices})


@pytest.fixture(scope="module")
def ball():
    """Red above and dark blue below, with junk inside."""
    points = np.vstack([POINTS, 0.5 * POINTS[::5]])
    colours = np.where(points[:, 2:] > 0, (1, 0, 0), (0, 0, 0.5))
    scene = discs(points + np.array([3, 4, 5]), points, 0.045, colours)
    return SimpleNamespace(mesh=meshed(scene), box=b3seg.oriented_box(scene, everything(scene)))


def test_a_ball_is_one_round_shell_of_the_right_colours(ball):
    opened, offsets = solid(ball.mesh), ball.mesh.vertices - (3, 4, 5)
    assert (len(opened.faces), opened.euler_number) == (2000, 2)
    assert np.linalg.norm(offsets, axis=1) == pytest.approx(1, abs=0.07)
    assert np.einsum("ij,ij->i", ball.mesh.normals, offsets).min() > 0.9
    assert np.abs(ball.mesh.colors[offsets[:, 2] > 0.2] - (1, 0, 0)).max() < 0.05
    assert np.abs(ball.mesh.colors[offsets[:, 2] < -0.2] - (0, 0, 0.5)).max() < 0.05


@pytest.mark.parametrize(("side", "least", "most"), [(1, 2, 2.5), (-1, 0.01, 0.6)])
def test_an_open_underside_is_capped_but_a_bowl_stays_hollow(side, least, most):
    half = POINTS[side * POINTS[:, 2] > 0]
    assert least < solid(meshed(discs(half, half, 0.045))).volume < most


def test_a_sheet_with_no_thickness_is_kept_whole():
    grid = np.mgrid[-1:1:60j, -1:1:60j].reshape(2, -1).T
    opened = solid(meshed(discs(grid @ [[1, 0, 0], [0, 0.8, 0.6]], (0, -0.6, 0.8), 0.025)))
    assert opened.euler_number == 2 and 7.5 < opened.area < 9.5 and opened.volume < 0.2


@pytest.mark.parametrize("format", ["glb", "obj", "ply", "stl"])
def test_files_open_in_another_library(ball, tmp_path, format):
    ball.mesh.save(path := tmp_path / f"ball.{format}")
    opened = trimesh.load_mesh(path)
    assert opened.is_volume and len(opened.faces) == 2000
    assert opened.center_mass == pytest.approx((-3, -4, 5) if format == "glb" else (3, 4, 5), abs=0.03)
    lowest = opened.vertices[:, 2].argmin()
    if format == "glb":  # which is linear
        (part,) = trimesh.load_scene(path).geometry.values()
        assert part.visual.vertex_attributes["color"][lowest] == pytest.approx((0, 0, 0.214), abs=0.01)
    elif format != "stl":
        assert opened.visual.vertex_colors[lowest] == pytest.approx((0, 0, 128, 255), abs=2)
    with pytest.raises(b3seg.InputError, match="already exists"):
        ball.mesh.save(path)
    ball.mesh.save(path, overwrite=True, upright=ball.box)
    top = (0, 1, 0) if format in ("glb", "obj") else UP
    assert trimesh.load_mesh(path).center_mass == pytest.approx(top, abs=0.03)


def test_refusals(ball, tmp_path):
    scene = discs(POINTS[::30], UP, 0.05)
    with pytest.raises(b3seg.InputError, match="face budget"):
        meshed(scene, faces=3)
    with pytest.raises(b3seg.InputError, match="too faint"):
        meshed(scene.with_values(slice(None), opacity_logits=-9))
    with pytest.raises(b3seg.InputError, match="Cannot tell the format"):
        ball.mesh.save(tmp_path / "ball.fbx")


def test_the_budget_holds_for_a_thing_of_many_holes():
    grid = np.mgrid[:71, :71].reshape(2, -1).T
    net = np.pad(grid[(grid % 7 == 0).any(axis=1)], ((0, 0), (0, 1)))
    assert len(solid(meshed(discs(net, UP, 0.6), faces=100)).faces) <= 100


def test_even_noise_is_wrapped_and_simplified_as_a_manifold():
    field = np.pad(np.random.default_rng(0).normal(-0.3, 1, (14, 14, 14)), 1, constant_values=1)
    vertices, faces = surface(field.astype(np.float32))
    fine = trimesh.Trimesh(vertices, faces, process=False)
    coarse = trimesh.Trimesh(*simplify.simplify(vertices, faces, 0 * vertices, 100)[:2], process=False)
    assert fine.is_volume and coarse.is_watertight and coarse.is_winding_consistent
    assert coarse.euler_number == fine.euler_number and len(coarse.faces) < len(faces) / 2


def test_carving_matches_a_plain_reference():
    rng = np.random.default_rng(0)
    index = np.vstack([np.indices((8, 6, 7)).reshape(3, -1), np.ones(8 * 6 * 7)])
    most, second = np.full((2, 8, 6, 7), -1, np.float32)
    clearances = []
    for _ in range(4):
        depth = np.where(rng.random((12, 12)) < 0.2, np.inf, rng.normal(4, 2, (12, 12))).astype(np.float32)
        mapping = rng.uniform(0, 0.8, (3, 4)).astype(np.float32)
        carve._carve_slab(depth, mapping, 0, most, second)
        clearances.append(
            [
                ndimage.map_coordinates((depth - d).clip(-1, 1), [[v], [u]], order=1, cval=1)[0]
                for u, v, d in (mapping @ index).T
            ]
        )
    assert second.ravel() == pytest.approx(np.sort(clearances, axis=0)[-2], abs=1e-4)


def test_gathering_colours_matches_a_plain_reference():
    rng = np.random.default_rng(0)
    vertices, normals, mapping = rng.random((50, 3)), rng.normal(size=(50, 3)), rng.uniform(0, 2, (3, 4))
    image, sums = rng.random((9, 9, 5)), np.zeros((50, 4))
    paint._gather(vertices, normals, image[..., :3], image[..., 3], image[..., 4], mapping, 2.0, sums)
    u, v, d = (vertices @ mapping[:, :3].T + mapping[:, 3]).T
    seen = image[np.rint(v).astype(int), np.rint(u).astype(int)]
    weights = (-normals @ mapping[2, :3]).clip(0) ** 4 / (1 + ((seen[:, 4] - d) / 2) ** 4)
    assert sums == pytest.approx(weights[:, None] * seen[:, :4])


def test_an_edges_price_is_the_least_squares_error():
    shape = trimesh.creation.icosphere(1)
    vertices, faces = np.array(shape.vertices) * (1, 2, 3), np.array(shape.faces, np.int32)
    edge = faces[:1, :2].copy()
    (cost,), (place,) = simplify._priced(edge, simplify._sums(vertices, faces, 0 * vertices))
    rows, targets = [], []
    for normal, face in zip(face_normals(vertices, faces), faces, strict=True):
        for vertex in np.intersect1d(face, edge):
            area = np.linalg.norm(normal)
            rows.append(area**0.5 * np.vstack([normal / area, simplify._ANCHOR**0.5 * np.eye(3)]))
            targets.append(rows[-1] @ vertices[vertex])
    best, (error,), *_ = np.linalg.lstsq(np.vstack(rows), np.concatenate(targets))
    assert [*place, cost] == pytest.approx([*best, error], abs=1e-6)


def test_a_captured_skulls_silhouettes_match(data):
    folder = data / "scenes" / "patio"
    with np.load(folder / "labels.npz") as truth:
        rows = truth["labels"] == list(truth["names"]).index("human skull")
    scene = b3seg.load(folder / "scene.compressed.ply")[rows]
    skull, up = everything(scene), (0, -1, 0)
    mesh = b3seg.mesh(scene, skull, faces=5000, up=up)
    solid(mesh)
    for camera in b3seg.turntable(scene, b3seg.close_up(scene, skull, up=up), skull, frames=3, up=up):
        outline = Image.new("1", (camera.width, camera.height))
        pen = ImageDraw.Draw(outline)
        for triangle in camera.project(mesh.vertices)[0][mesh.faces].reshape(-1, 6).tolist():
            pen.polygon(triangle, 1)
        assert iou(np.asarray(outline), b3seg.Rasteriser.of(scene).frame(camera).picture().alpha > 0.5) > 0.95
