"""What `Segmenter`'s methods do, once their arguments are checked."""
