"""Images in; embeddings or boxes out."""
