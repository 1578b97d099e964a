"""Read input files into a `Scan`. The entry point is `loading`; `formats/` has one module per file format."""
