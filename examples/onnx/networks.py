"""PyTorch networks with seeded weights, as users export them."""

import torch
import transformers
from torch import Tensor, nn

WORDS = 30522
DECODER_LAYERS, DECODER_KEY_HEADS, DECODER_HEAD_WIDTH = 2, 2, 32
RANKER_FEATURES, RANKER_ITEMS = 13, 5000


def _vary_norms_and_biases(network: nn.Module) -> None:
    """As they start, at all ones or zeros, they would hide an importer that dropped them."""
    for name, parameter in network.named_parameters():
        if parameter.ndim == 1:
            nn.init.normal_(parameter, mean=0 if name.endswith("bias") else 1, std=0.1)


class ImageClassifier(nn.Module):  # type: ignore[misc]
    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.model = transformers.AutoModelForImageClassification.from_config(config)
        _vary_norms_and_biases(self)
        # Measured statistics keep the activations of a deep network from vanishing.
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = None
        with torch.no_grad():
            self.train()(torch.randn(4, 3, 224, 224))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixel_values=pixels).logits


def resnet18() -> nn.Module:
    return ImageClassifier(
        transformers.ResNetConfig(
            layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
        )
    )


def mobilenet() -> nn.Module:
    return ImageClassifier(transformers.MobileNetV2Config(num_labels=1000))


def vit() -> nn.Module:
    return ImageClassifier(
        transformers.ViTConfig(
            hidden_size=192,
            num_hidden_layers=6,
            num_attention_heads=3,
            intermediate_size=768,
            initializer_range=0.08,
            num_labels=1000,
        )
    )


class DistilBert(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        config = transformers.DistilBertConfig(vocab_size=WORDS, initializer_range=0.04)
        self.model = transformers.DistilBertModel(config)
        _vary_norms_and_biases(self)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


class Decoder(nn.Module):  # type: ignore[misc]
    """A Llama: rotary embeddings, RMS norms, and fewer heads of keys than of queries."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.LlamaConfig(
            vocab_size=WORDS,
            hidden_size=8 * DECODER_HEAD_WIDTH,
            intermediate_size=688,
            num_hidden_layers=DECODER_LAYERS,
            num_attention_heads=8,
            num_key_value_heads=DECODER_KEY_HEADS,
            initializer_range=0.08,
        )
        self.model = transformers.LlamaForCausalLM(config)
        _vary_norms_and_biases(self)

    def forward(
        self,
        ids: Tensor,
        mask: Tensor,
        positions: Tensor,
        key0: Tensor,
        value0: Tensor,
        key1: Tensor,
        value1: Tensor,
    ) -> tuple[Tensor, ...]:
        """Gives the logits, and each layer's keys and values with the new tokens appended."""
        cache = transformers.DynamicCache()
        cache.update(key0, value0, 0)
        cache.update(key1, value1, 1)
        logits = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


class Ranker(nn.Module):  # type: ignore[misc]
    """Scores a user from dense features and two bags of items, either of which may be empty."""

    def __init__(self) -> None:
        super().__init__()
        self.clicks = nn.EmbeddingBag(RANKER_ITEMS, 32, mode="sum")
        self.views = nn.EmbeddingBag(RANKER_ITEMS, 32, mode="mean")
        self.bottom = nn.Sequential(nn.Linear(RANKER_FEATURES, 32), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(4 * 32, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(
        self,
        features: Tensor,
        clicks: Tensor,
        click_offsets: Tensor,
        views: Tensor,
        view_offsets: Tensor,
    ) -> Tensor:
        user = self.bottom(features)
        clicked = self.clicks(clicks, click_offsets)
        viewed = self.views(views, view_offsets)
        return self.top(torch.cat([user, clicked, viewed, user * clicked], dim=1))
