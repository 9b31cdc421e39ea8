"""Linear-chain CRFs for named entities and word segmentation."""
