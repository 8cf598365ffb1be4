"""Names what is in a picture, with ResNet-50: python -m examples.pretrained.classify PICTURE."""

import argparse
from pathlib import Path

import torch
import transformers
from PIL import Image, ImageOps

DEFAULT_MODEL = "microsoft/resnet-50"

# How ImageNet's pictures are prepared.
SIDE, CROPPED_SHARE = 224, 0.875
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def read_pixels(path: Path) -> torch.Tensor:
    with Image.open(path) as file:
        picture = ImageOps.fit(file.convert("RGB"), (SIDE, SIDE), bleed=(1 - CROPPED_SHARE) / 2)
    pixels = torch.frombuffer(bytearray(picture.tobytes()), dtype=torch.uint8).view(SIDE, SIDE, 3)
    return ((pixels / 255 - MEAN) / DEVIATION).permute(2, 0, 1).contiguous()


def classify(paths: list[Path], name: str = DEFAULT_MODEL) -> list[list[tuple[str, float]]]:
    """The three likeliest labels for each picture."""
    pixels = torch.stack([read_pixels(path) for path in paths])
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    with torch.no_grad():
        logits = torch.compile(model, backend="tenon")(pixels).logits
    chances, labels = logits.softmax(-1).topk(3)
    return [
        [(model.config.id2label[label], chance) for label, chance in zip(*best, strict=True)]
        for best in zip(labels.tolist(), chances.tolist(), strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a repository or a folder")
    options = parser.parse_args()
    try:
        labels = classify(options.pictures, options.model)
    except OSError as error:
        parser.exit(1, f"error: {error}\n")
    for path, best in zip(options.pictures, labels, strict=True):
        print(f"{path}: " + "; ".join(f"{label} ({chance:.0%})" for label, chance in best))


if __name__ == "__main__":
    main()
