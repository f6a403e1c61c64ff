echo "2 is not 3" >&2; exit 1
