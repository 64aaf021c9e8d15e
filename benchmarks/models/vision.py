"""Image classifiers of the transformers library, each with 1,000 classes."""

import torch
import transformers

from benchmarks.models.example import Example, with_random_offsets


class _Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        config.num_labels = 1000
        self.model = transformers.AutoModelForImageClassification.from_config(config)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.model(image).logits


def _example(config: transformers.PretrainedConfig) -> Example:
    model = with_random_offsets(_Classifier(config))
    # With the statistics that a batch norm starts from, the signal would vanish or blow up.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
    with torch.no_grad():
        model(torch.randn(2, 3, 224, 224))
    return model, {"image": torch.randn(1, 3, 224, 224)}


def resnet18() -> Example:
    widths = [64, 128, 256, 512]
    return _example(
        transformers.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=widths)
    )


def resnet50() -> Example:
    return _example(transformers.ResNetConfig())


def mobilenet_v2() -> Example:
    return _example(transformers.MobileNetV2Config(tf_padding=False))


def vit_tiny() -> Example:
    return _example(
        transformers.ViTConfig(hidden_size=192, num_attention_heads=3, intermediate_size=768)
    )
