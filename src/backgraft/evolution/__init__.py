"""The generational loop, selection and tree variation that every population method shares."""
