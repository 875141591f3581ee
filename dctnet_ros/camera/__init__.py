"""Image codecs, lens models, registration, pairing and static transforms."""
