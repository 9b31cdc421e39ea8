"""Files in and out: one detector, a reader and a writer for each format, and what they share."""
