"""One module a format, or a family of formats that differ only in their names for things."""
