"""Small mergeable states. The only code that computes on every row."""
