"""A small, strict stand-in for desktop Slicer's `qt`, `ctk` and application. The MRML side is real."""
