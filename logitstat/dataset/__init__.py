"""Row filtering, and construction of the Design and its blocks from a frame."""
