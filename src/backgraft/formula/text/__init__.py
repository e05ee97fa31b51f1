"""Programs to text and back."""
