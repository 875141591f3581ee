"""Image codecs, lens models, calibration, pairing and transforms."""
