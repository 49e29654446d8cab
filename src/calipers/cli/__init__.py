"""The `calipers` command."""
