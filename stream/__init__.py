"""The live system: posts in, scores and alerts out."""
