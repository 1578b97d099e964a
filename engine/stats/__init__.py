"""Statistical routines that are independent of the scan data model."""
