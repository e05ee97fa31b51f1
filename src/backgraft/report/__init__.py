"""What people see of a search and its result."""
