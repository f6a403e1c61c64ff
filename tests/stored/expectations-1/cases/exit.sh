[ "$1" ] || { echo "gave up" >&2; exit 3; }
