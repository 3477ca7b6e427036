"""pyweft's benchmarks. docs/internals/development.md states their method."""
