"""Names as people spell them: a user's list of names, and counts with the spellings merged."""
