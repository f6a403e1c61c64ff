"""Proposes edits that make a source smaller. An edit is only a guess: the reduction's check decides.

The passes go by tokens, brackets, indentation and a few words that most languages share.
"""
