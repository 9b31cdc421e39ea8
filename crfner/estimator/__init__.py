"""The stand-in for sklearn-crfsuite: a CRF over feature dicts."""
