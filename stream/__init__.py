"""The live system. Posts go in, and scores and alerts come out."""
