"""What comes after a failure: find it again, write it up, cut it down, and name the commit behind it."""
