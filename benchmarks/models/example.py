"""What each function of this package returns."""

import torch

# A model, and its inputs in order, by name.
Example = tuple[torch.nn.Module, dict[str, torch.Tensor]]


def with_random_offsets(model: torch.nn.Module) -> torch.nn.Module:
    """Moves biases from 0 and gains from 1, as training does, so that no engine can drop them."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.05 * torch.randn_like(parameter)
    return model.eval()
