"""Activations and task statistics: real tasks, false alarms at rest, planted activations and speed."""

from benchmarks.tasks.scans import load_real_scan

__all__ = ["load_real_scan"]
