import numpy as np
from PIL import Image

from warpmix.experiments import pictures


def test_the_readme_pictures_are_drawn_and_light(tmp_path):
    pictures.run(tmp_path)
    for name in ("template.png", "segmentation.png", "differences.png"):
        assert (tmp_path / name).stat().st_size < 150_000
        assert np.asarray(Image.open(tmp_path / name).convert("L")).std() > 40
