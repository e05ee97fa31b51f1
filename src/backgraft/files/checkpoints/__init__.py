"""The files from which a search or a study resumes."""
