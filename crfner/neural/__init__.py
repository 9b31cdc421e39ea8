"""The papers' neural systems and Hugging Face checkpoints. Needs the extra `neural`."""
