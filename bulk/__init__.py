"""`mvpn predict --input`: tags a file of any size."""
