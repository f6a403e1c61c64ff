"""What the checkout needs beside the package."""
