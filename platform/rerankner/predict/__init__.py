"""A loaded model on raw text: files in bulk, the server, spaCy and Label Studio."""
