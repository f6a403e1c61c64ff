"""The library-cross lane: archives built for every target, checked here, and linked to a probe."""
