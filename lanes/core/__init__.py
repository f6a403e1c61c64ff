"""What every layer uses: errors, files, patterns, observations, verdicts and targets."""
