"""Truth and detections on disk, in COCO's form and in DOTA's."""

TRUTH_FILE, PREDICTIONS_FILE = "truth.json", "predictions.json"  # their names in a run's folder
