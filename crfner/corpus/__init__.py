"""Documents, sentences, spans and tag schemes, and the way that a corpus splits its words."""
