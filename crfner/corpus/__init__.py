"""Sentences, tag schemes, file formats, tokenizers and data sets."""
