"""Arrays, frames and files become checked batches and one frozen Spec."""
