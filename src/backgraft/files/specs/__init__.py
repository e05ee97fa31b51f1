"""What a synthesis must match, from files, arrays, functions and names. `loading.py` is the way in."""
