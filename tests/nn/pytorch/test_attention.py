"""Attention, layer norm, softmax and binary cross-entropy."""
