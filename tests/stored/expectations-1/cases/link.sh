#build echo "undefined reference to f" >&2; exit 1
