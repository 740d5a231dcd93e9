"""What every layer needs: errors, limits, hashing, compiled kernels, progress and threads."""
