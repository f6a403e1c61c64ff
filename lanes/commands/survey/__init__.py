"""The commands `test262.survey` and `test262.promote`."""
