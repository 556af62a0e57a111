"""The mathematics, on arrays: no I/O and no pydantic."""
