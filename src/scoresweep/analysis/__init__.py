"""Thresholds, gains, calibration and intervals: functions of a sweep."""
