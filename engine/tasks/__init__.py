"""The functions that jobs execute. They resolve workspace ids and call an analysis."""
