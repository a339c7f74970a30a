"""One object followed through a file for each frame."""
