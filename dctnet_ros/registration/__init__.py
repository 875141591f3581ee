"""Puts depth on the colour image's grid."""
