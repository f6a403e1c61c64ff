"""The report stage: one stream of events, and the reporters that listen to it."""
