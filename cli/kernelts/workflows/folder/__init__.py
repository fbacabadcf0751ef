"""An approximate ridge fit to a folder of Parquet files, which is never held in memory."""
