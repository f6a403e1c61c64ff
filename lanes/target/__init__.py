"""An open target: its hosts, its toolchains, and how a program is started there."""
