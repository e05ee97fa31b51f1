"""Tables, logic formats and model files, in and out."""
