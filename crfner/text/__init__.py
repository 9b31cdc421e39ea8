"""From raw text or given tokens to the batch that a model reads, and back to true offsets."""
