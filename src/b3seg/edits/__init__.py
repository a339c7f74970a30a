"""What people do with a selection. Each edit returns something new and leaves its input as it was."""
