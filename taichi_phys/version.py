"""The release, for the packages that note it in what they write or send."""

__version__ = "0.1.0"
