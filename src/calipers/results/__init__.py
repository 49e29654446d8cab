"""What a report holds, as plain data that JSON stores whole."""
