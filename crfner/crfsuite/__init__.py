"""CRFsuite's model files, and training with python-crfsuite."""
