"""Models in PyTorch. Each public function returns one and its inputs, from the global seed."""
