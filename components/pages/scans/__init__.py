"""The Scans page: the library on the left, one scan's quality check on the right. Its scripts are in assets/scans."""
