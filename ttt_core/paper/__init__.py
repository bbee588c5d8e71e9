"""The models of Wu et al. 2025, as published. docs/paper.md lists what the paper leaves open."""
