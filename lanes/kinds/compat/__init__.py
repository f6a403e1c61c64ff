"""The kinds that test a compatibility profile: its census and its probes."""
