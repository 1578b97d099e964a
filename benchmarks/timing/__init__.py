"""Every feature, timed through the command line and the browser."""
