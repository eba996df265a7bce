"""Groups whose messages another library carries, through `PINC_Wire`."""
