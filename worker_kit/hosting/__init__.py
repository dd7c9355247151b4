"""The one seam through which code that was not written for the belt makes calls and keeps state."""
