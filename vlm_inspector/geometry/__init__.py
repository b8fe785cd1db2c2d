"""From a size to views, and from a frame count to sampled frames. Pure arithmetic."""
