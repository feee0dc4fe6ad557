import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from pytorch_grad_cam.utils.svd_on_activations import get_2d_projection_with_sign_correction

from bench.data.images import ImageCache, read_image, shrunk
from bench.data.records import Frame
from detectors.catalog import DETECTORS, Blueprint
from detectors.interface import Detections, Detector
from detectors.model import Model, build_model
from detectors.variants import Method, fits
from reports.heatmaps.cams import Look

LEVELS = (3, 4, 5)
PLAIN = Method(levels=())
RED, GREEN = (255, 0, 0), (0, 255, 0)


class Planted(Detector):
    """Its two channels are the red and the green in each cell. It detects red, on `level` alone."""

    def __init__(self, level=3):
        super().__init__()
        self.level, self.channels = level, dict.fromkeys(LEVELS, 2)

    def pyramid(self, images, top=None):
        return {level: F.avg_pool2d(images[:, :2], 2**level) for level in LEVELS}

    def heads(self, pyramid, targets=None):
        return pyramid[self.level][0, 0].square().sum()

    def decode(self, raw, limit):
        return [Detections(torch.zeros(1, 4), (raw / (raw + 0.1))[None], torch.zeros(1, dtype=torch.int64))]

    def loss(self, raw, targets):
        return {}


def picture_with(size, *spots, radius):
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    for (x, y), colour in spots:
        picture[y - radius : y + radius, x - radius : x + radius] = colour
    return picture


def centre(heat):
    rows, columns = np.indices(heat.shape) + 0.5
    return np.average(columns, weights=heat), np.average(rows, weights=heat)


@pytest.mark.parametrize(
    ("size", "longest", "spot"),
    [
        ((256, 192), 0, (200, 40)),  # as it is
        ((260, 164), 0, (204, 116)),  # padded to 288 x 192
        ((1000, 410), 330, (850, 290)),  # shrunk to 330 x 135, then padded to 352 x 160
        ((410, 1000), 330, (290, 850)),
    ],
)
def test_heat_lands_on_the_planted_pixels(size, longest, spot):
    scale = max(size) / (longest or max(size))
    look = Look(Model(Planted(), PLAIN, 0), picture_with(size, (spot, RED), radius=round(8 * scale)), longest)
    # The cells at the edge see some of the grey padding, so only the hot part is placed.
    for heat in (look.grad_cam(3, 0.5, 10), look.eigen_cam(3)):
        assert heat.shape == size[::-1]
        assert centre((heat - 0.45).clip(0)) == pytest.approx(spot, abs=1.5 * scale)


@pytest.mark.parametrize("level", LEVELS)
def test_grad_cam_shows_what_detections_read_and_nothing_else(level):
    picture = picture_with((256, 192), ((64, 64), RED), ((192, 128), GREEN), radius=32)
    look = Look(Model(Planted(level), PLAIN, 0), picture, 0)
    assert centre(look.grad_cam(level, 0.5, 10)) == pytest.approx((64, 64), abs=0.01)
    assert not any(look.grad_cam(other, 0.5, 10).any() for other in LEVELS if other != level)
    assert not look.grad_cam(level, 1, 10).any()


def test_grad_cam_leaves_a_lookalike_cold_if_no_detection_reads_it():
    detector = Planted()
    detector.heads = lambda pyramid: pyramid[3][0, 0, :, :16].sum()
    picture = picture_with((256, 192), ((64, 64), RED), ((192, 128), RED), radius=8)
    assert centre(Look(Model(detector, PLAIN, 0), picture, 0).grad_cam(3, 0.5, 10)) == pytest.approx((64, 64))


def test_each_half_shows_its_own_channels():
    picture = picture_with((256, 192), ((64, 64), RED), ((192, 128), GREEN), radius=8)
    related, invariant = Look(Model(Planted(), Method(head_reads="both"), 2), picture, 0).halves(3)
    assert centre(related) == pytest.approx((64, 64), abs=0.01)
    assert centre(invariant) == pytest.approx((192, 128), abs=0.01)


def test_padding_is_no_part_of_eigen_cam():
    """Against black, two rows of grey cells would be the first principal component."""
    picture = picture_with((256, 176), ((64, 64), (60, 0, 0)), radius=8)
    assert centre(Look(Model(Planted(), PLAIN, 0), picture, 0).eigen_cam(3)) == pytest.approx(
        (64, 64), abs=0.01
    )


def test_eigen_cam_agrees_with_the_librarys_own_projection():
    picture = (
        (255 * np.random.default_rng(0).random((8, 12, 3)) ** 3).astype(np.uint8).repeat(8, 0).repeat(8, 1)
    )
    look = Look(Model(Planted(), PLAIN, 0), picture, 0, (12, 8))  # one pixel a cell
    expected = get_2d_projection_with_sign_correction(look.cells(3).numpy())[0].clip(0)
    np.testing.assert_allclose(look.eigen_cam(3), expected / expected.max(), atol=1e-5)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_picture_is_shrunk_as_training_shrinks_it(tmp_path, channels):
    path = tmp_path / "frame.png"
    Image.fromarray(
        np.random.default_rng(0).integers(256, size=(77, 201, channels), dtype=np.uint8).squeeze()
    ).save(path)
    frame = Frame("frame", path, 201, 77, np.zeros((0, 4)), np.zeros(0))
    np.testing.assert_array_equal(shrunk(read_image(path), 96), ImageCache([frame], 96)[0])


@pytest.mark.parametrize("detector", list(DETECTORS))
def test_every_detector_gives_heatmaps(detector):
    torch.manual_seed(0)
    method = Method() if fits(Method(), detector) else PLAIN
    model = build_model(detector, method, Blueprint(2, 0.125))
    # Untrained weights with unfitted norms let the signal fade to nothing.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train().detector.pyramid(torch.rand(2, 3, 96, 128))
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    look = Look(
        model.requires_grad_(False),
        np.random.default_rng(0).integers(256, size=(150, 250, 1), dtype=np.uint8),
        120,
    )

    assert look.levels == [2, 3, 4, 5][detector != "redet" :]
    aimed = [look.grad_cam(level, 0, 300) for level in look.levels]
    eigen = [*map(look.eigen_cam, look.levels), *(look.halves(3) if method.levels else ())]
    for heat in aimed + eigen:
        assert heat.shape == (150, 250) and heat.min() >= 0 and heat.max() <= 1
    assert any(heat.max() > 0.5 for heat in aimed) and all(heat.max() > 0.5 for heat in eigen)
    assert not look.grad_cam(3, 2, 300).any()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
