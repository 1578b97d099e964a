"""One module or package per page, each with a layout and thin callbacks."""
