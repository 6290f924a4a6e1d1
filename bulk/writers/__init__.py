"""One writer for each kind of output. `formats` chooses among them."""
