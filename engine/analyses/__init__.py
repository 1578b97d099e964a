"""The analyses. The command line, the server and the Python API call the same implementation of each."""
