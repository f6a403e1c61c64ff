"""The kind `contract`: generated calls, held to the types that a source's annotations give."""
