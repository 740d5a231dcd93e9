"""What every layer needs: errors, limits, progress, threads, Dask and compilation."""
