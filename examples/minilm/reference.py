"""The sentence encoder of the transformers library, on PyTorch."""

from pathlib import Path

import torch
import transformers


class ReferenceEncoder(torch.nn.Module):  # type: ignore[misc]
    """Pools and normalises as the model's card prescribes."""

    def __init__(self, folder: Path, attention: str = "sdpa") -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.bert = transformers.BertModel.from_pretrained(
            folder, add_pooling_layer=False, attn_implementation=attention
        )
        self.eval()

    def token_states(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.bert(input_ids=ids, attention_mask=mask).last_hidden_state

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        counted = mask[:, :, None].float()
        mean = (self.token_states(ids, mask) * counted).sum(1) / counted.sum(1)
        return torch.nn.functional.normalize(mean, dim=1)
