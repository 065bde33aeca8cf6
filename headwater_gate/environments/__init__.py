"""Detect how a project is installed and tested, then build and cache its dependencies."""
