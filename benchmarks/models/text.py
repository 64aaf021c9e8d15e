"""Language models of the transformers library."""

import torch
import transformers

from benchmarks.models.example import Example, with_random_offsets


class _Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.model = transformers.AutoModelForSequenceClassification.from_config(config)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask).logits


class _Decoder(torch.nn.Module):  # type: ignore[misc]
    """Gives the likeliest next token, the logits, and each layer's keys and values so far."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model.eval()

    def forward(self, ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(config=self.model.config)
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=False):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values  # `update` would copy them.
        logits = self.model(input_ids=ids, past_key_values=cache, logits_to_keep=1).logits[:, -1]
        present = [x for layer in cache.layers for x in (layer.keys, layer.values)]
        return logits.argmax(-1, keepdim=True), logits, *present


def _prefill(model: transformers.PreTrainedModel, length: int) -> Example:
    return _Decoder(model), {"ids": torch.randint(model.config.vocab_size, (1, length))}


def _step_after(decoder: torch.nn.Module, prompt: dict[str, torch.Tensor]) -> Example:
    with torch.no_grad():
        token, _, *past = decoder(*prompt.values())
    return decoder, {"ids": token} | {f"past_{i}": x.contiguous() for i, x in enumerate(past)}


def distilbert(length: int) -> Example:
    config = transformers.DistilBertConfig(num_labels=16)
    ids = torch.randint(config.vocab_size, (1, length))
    mask = (torch.arange(length) < length - length // 8).long()[None]
    return with_random_offsets(_Classifier(config)), {"ids": ids, "mask": mask}


def gpt2_decode(cached: int) -> Example:
    model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2")
    return _step_after(*_prefill(model, cached))


def llama_prefill(length: int) -> Example:
    config = transformers.LlamaConfig(
        vocab_size=16_000,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=4,
        num_attention_heads=9,
        num_key_value_heads=3,
    )
    return _prefill(with_random_offsets(transformers.LlamaForCausalLM(config)), length)


def llama_decode(cached: int) -> Example:
    return _step_after(*llama_prefill(cached))
