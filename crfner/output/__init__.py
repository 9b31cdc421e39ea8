"""What `crfner tag` writes: documents with their entities, in each format, and their places."""
