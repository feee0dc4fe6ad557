from dataclasses import replace

import pytest
import torch
from torchvision.models.detection._utils import Matcher
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.ops import box_iou

from detectors.dense import efficientdet, retinanet
from detectors.dense.anchors import Anchors, encode_boxes, match
from detectors.dense.loss import Raw
from detectors.interface import Targets

# No centre lines up with an anchor's, because effdet leaves offsets of exactly 0 out of its loss.
BOXES = torch.tensor([[11.0, 9, 46, 48], [62, 58, 123, 107]])
TARGETS = Targets(BOXES, torch.tensor([2, 0]), torch.tensor([0, 0]), torch.ones(2))


def raw_outputs(aspects):
    torch.manual_seed(0)
    anchors = Anchors(aspects)({n: torch.empty(1, 1, 128 >> n, 128 >> n) for n in range(3, 8)})
    return Raw(torch.randn(1, len(anchors), 3) - 3, torch.randn(1, len(anchors), 4) / 4, anchors)


def test_retinanet_loss_is_torchvisions():
    raw = raw_outputs(retinanet.ASPECTS)
    expected = RetinaNetHead(8, 9, 3).compute_loss(
        [{"boxes": BOXES, "labels": TARGETS.labels}],
        {"cls_logits": raw.logits, "bbox_regression": raw.offsets},
        [raw.anchors],
        [Matcher(0.5, 0.4, allow_low_quality_matches=True)(box_iou(BOXES, raw.anchors))],
    )
    terms = retinanet.LOSS(raw, TARGETS)
    torch.testing.assert_close(terms["class"], expected["classification"])
    torch.testing.assert_close(terms["box"], expected["bbox_regression"])


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_efficientdet_loss_is_effdets_but_for_the_one_that_it_adds_to_the_divisor():
    effdet = pytest.importorskip("effdet")
    config = effdet.get_efficientdet_config("tf_efficientdet_d2")
    config.update(image_size=(128, 128), num_classes=3)
    raw, swap = raw_outputs(efficientdet.ASPECTS), [1, 0, 3, 2]
    anchors = effdet.anchors.Anchors.from_config(config)
    assert torch.allclose(raw.anchors, anchors.boxes[:, swap], atol=1e-3)

    def by_level(values):
        parts = values.split([9 * (128 >> n) ** 2 for n in range(3, 8)], 1)
        return [x.reshape(1, 16 >> n, 16 >> n, -1).permute(0, 3, 1, 2) for n, x in enumerate(parts)]

    *wanted, count = effdet.anchors.AnchorLabeler(anchors, 3).batch_label_anchors(
        BOXES[None, :, swap], TARGETS.labels[None] + 1
    )
    outputs = by_level(raw.logits), by_level(raw.offsets[..., swap])
    _, focal, box = effdet.loss.DetectionLoss(config)(*outputs, *wanted, count)
    terms, divisors = efficientdet.LOSS(raw, TARGETS), (count[0] + 1) / count[0]
    torch.testing.assert_close(terms["class"], focal * divisors)
    torch.testing.assert_close(terms["box"], 50 * box * divisors)


def test_an_objects_weight_scales_its_box_loss_alone():
    raw = raw_outputs(retinanet.ASPECTS)
    plain, first, second, mixed = (
        retinanet.LOSS(raw, replace(TARGETS, weights=torch.tensor(weights)))
        for weights in ([1.0, 1], [1.0, 0], [0.0, 1], [3.0, 0.5])
    )
    assert 0 < first["box"] < plain["box"]
    torch.testing.assert_close(mixed["box"], 3 * first["box"] + 0.5 * second["box"])
    assert mixed["class"] == plain["class"]


def test_perfect_outputs_cost_nothing_and_extreme_logits_keep_finite_gradients():
    anchors = raw_outputs(efficientdet.ASPECTS).anchors
    positive, objects, _ = match(anchors, TARGETS, 0.5, 0.5)
    logits, offsets = torch.full((1, len(anchors), 3), -200.0), torch.zeros(1, len(anchors), 4)
    logits[0, positive, TARGETS.labels[objects]] = 200
    offsets[0, positive] = encode_boxes(BOXES[objects], anchors[positive])
    total = sum(efficientdet.LOSS(Raw(logits.requires_grad_(), offsets, anchors), TARGETS).values())
    total.backward()
    assert total == 0
    assert logits.grad.isfinite().all()
