"""The release number, in a module that every layer and the build backend can read."""

__version__ = "0.2.0"
