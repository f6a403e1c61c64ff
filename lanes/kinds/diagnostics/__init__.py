"""The kind `diagnostics`: docs/diagnostics.md."""
