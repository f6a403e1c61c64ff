"""One module or folder for each command. They share code only through the layers below."""
