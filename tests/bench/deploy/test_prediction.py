"""`sifdal predict`, and the same from Python."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools.coco import COCO

from bench.deploy.prediction import INDEX_FILE, find_frames, predict
from bench.deploy.saving import draw
from bench.scoring.files.reading import read_predictions, read_run
from bench.scoring.files.truth import Truth
from bench.scoring.records import Predictions
from detectors.errors import UserError
from sifdal.commands import deploy
from tests.bench.scoring.cases import oriented_detections


@pytest.fixture
def photos(flights, tmp_path):
    """A folder as people have them: nested, of mixed kinds and sizes, with litter."""
    folder = tmp_path / "photos"
    (folder / "día 2").mkdir(parents=True)
    with Image.open(flights.frames[0].image) as image:
        image.save(folder / "a.png")
        image.save(folder / "a.JPG")
        image.convert("L").resize((100, 37)).save(folder / "día 2" / "a.png")
    (folder / "notes.txt").write_text("not an image")
    (folder / "._a.png").write_bytes(b"\0")
    return folder


def command(run, capsys, *images, **options):
    deploy.predict(run.folder, list(images), as_json=True, **options)
    return json.loads(capsys.readouterr().out)


def test_test_frames_give_the_run_s_stored_detections(run, flights):
    truth, stored = read_run(run.folder)
    files = {frame.name: frame.image for frame in flights.frames}
    found = predict(run.folder, [files[frame.name] for frame in truth.frames])
    assert len(stored.scores) > len(truth.frames) and found.passes == 1
    assert len({round(float(own.scores[0]), 4) for _, own in found}) > 1  # it does look at the pixels
    assert np.array_equal(found.predictions.frame, stored.frame)
    for place, (_, own) in enumerate(found):
        expected = stored.take(stored.frame == place)
        np.testing.assert_allclose(own.scores, expected.scores, atol=1e-6)
        # Other batches round otherwise, which may swap two nearly equal scores.
        np.testing.assert_allclose(np.sort(own.boxes, 0), np.sort(expected.boxes, 0), atol=1e-2)
        assert sorted(own.labels) == sorted(expected.labels)


def test_results_are_coco_files_and_every_image_is_drawn(run, photos, tmp_path, capsys):
    summary = command(run, capsys, photos, photos / "a.png", out=tmp_path / "out")
    folder = Path(summary["folder"])
    index = COCO(folder / INDEX_FILE)
    assert {name: (own["width"], own["height"]) for name, own in index.imgs.items()} == {
        "a.JPG": (256, 192),
        "a.png": (256, 192),
        "día 2/a.png": (100, 37),
    }
    assert tuple(category["name"] for category in index.cats.values()) == run.shape.classes
    assert len(index.loadRes(summary["predictions"]).anns) == summary["detections"] > 0
    drawn = [frame.name for frame in find_frames(folder / "drawn")]
    assert drawn == ["a.JPG", "a.png.jpg", "día 2/a.png.jpg"]

    found = predict(run, photos)
    read = read_predictions(Path(summary["predictions"]), Truth.by_name(found.frames, found.classes))
    np.testing.assert_allclose(read.boxes, found.predictions.boxes, atol=1e-4)
    assert np.array_equal(read.labels, found.predictions.labels)


def test_nothing_is_overwritten_and_drawings_are_not_read_back(run, photos, capsys):
    first = command(run, capsys, photos, out=photos)
    before = {path: path.read_bytes() for path in photos.rglob("*") if path.is_file()}
    second = command(run, capsys, photos, out=photos, draw=False)
    assert first["images"] == second["images"] == 3
    assert sorted(path.name for path in Path(second["folder"]).iterdir()) == ["predictions.json", INDEX_FILE]
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_turned_photo_gives_the_upright_one_s_boxes(run, photos):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    with Image.open(photos / "a.png") as image:
        image.transpose(Image.Transpose.ROTATE_90).save(photos / "turned.png", exif=exif)
    upright, turned = (predict(run, photos / name).predictions for name in ("a.png", "turned.png"))
    assert len(upright.boxes) and np.array_equal(upright.boxes, turned.boxes)


def test_equal_names_in_two_folders_stay_apart(photos):
    odd = photos / os.fsdecode(b"caf\xe9.png")
    odd.write_bytes((photos / "a.png").read_bytes())
    frames = find_frames([photos / "día 2" / "a.png", str(photos / "día 2" / ".." / "a.png"), odd])
    assert [frame.name for frame in frames] == ["día 2/a.png", "a.png", r"caf\xe9.png"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.png", "absent.png does not exist"),
        ("notes.txt", "notes.txt is not a JPEG"),
        ("empty", "empty holds no JPEG"),
        ("cut.png", "cut.png is damaged"),
    ],
)
def test_a_bad_input_is_named_before_anything_is_written(run, photos, tmp_path, name, message):
    (photos / "empty").mkdir()
    (photos / "cut.png").write_bytes((photos / "a.png").read_bytes()[:500])
    with pytest.raises(UserError, match=message):
        deploy.predict(run.folder, [photos / "a.png", photos / name], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_tiles_are_cut_from_the_unshrunk_image(run, photos, tmp_path, capsys):
    with Image.open(photos / "a.png") as image:
        image.crop((128, 0, 256, 128)).save(tmp_path / "corner.png")
    corner = predict(run, tmp_path / "corner.png").predictions
    tiled = predict(run, photos / "a.png", tile=128, overlap=0)
    assert tiled.passes == 4
    clear = (corner.boxes[:, 0] > 1) & (corner.boxes[:, 3] < 95)  # of that tile's seams
    gaps = np.abs((corner.boxes[clear] + [128, 0, 128, 0])[:, None] - tiled.predictions.boxes).max(2)
    assert clear.any() and (gaps.min(1) < 0.5).all()
    assert command(run, capsys, photos / "a.png", out=tmp_path, tile=128)["passes"] == 3 * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tile": 100}, "multiple of 32"),
        ({"tile": 64, "overlap": 40}, "half of tile"),
        ({"overlap": 9}, "needs tiles"),
    ],
)
def test_impossible_tiles_are_refused(run, photos, options, message):
    with pytest.raises(UserError, match=message):
        predict(run, photos, **options)


def test_a_submission_for_dota_s_server(run, photos, tmp_path, capsys):
    with pytest.raises(UserError, match="3 images have it"):
        deploy.predict(run.folder, [photos], out=tmp_path / "out", dota=True)
    assert not (tmp_path / "out").exists()
    summary = command(run, capsys, photos / "a.png", out=tmp_path, dota=True, draw=False)
    with zipfile.ZipFile(Path(summary["folder"], "Task2.zip")) as archive:
        assert set(archive.namelist()) == {f"Task2_{name}.txt" for name in run.shape.classes}
        lines = b"".join(map(archive.read, archive.namelist())).splitlines()
    assert len(lines) == summary["detections"] and lines[0].startswith(b"a 0.")


def test_other_mistakes(run, photos):
    with pytest.raises(UserError, match="not a finished run"):
        deploy.predict(photos, [photos])
    with pytest.raises(UserError, match="from 0 to 1"):
        deploy.predict(run.folder, [photos], min_score=25)
    with pytest.raises(UserError, match="No images"):
        predict(run, [])


def test_an_oriented_box_is_drawn_by_its_corners():
    diamond = oriented_detections([40, 20, 60, 40, 40, 60, 20, 40])
    pixels = np.asarray(draw(np.zeros((64, 96, 1), np.uint8), diamond, ["car"])).any(2)
    assert pixels[[30, 30, 50, 50], [30, 50, 30, 50]].all() and not pixels[60, [20, 60]].any()


def test_a_box_is_drawn_where_it_lies():
    one = Predictions(np.array([0]), np.float32([[10, 30, 40, 50]]), np.float32([0.9]), np.array([0]))
    pixels = np.asarray(draw(np.zeros((64, 96, 1), np.uint8), one, ["car"])).any(2)
    assert pixels[[30, 50], 10:41].all() and pixels[30:51, [10, 40]].all()
    assert not pixels[32:50, 11:40].any() and not pixels[51:].any() and pixels[18:30].any()
