# Reading and writing scans.
