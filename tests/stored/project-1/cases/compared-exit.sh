echo "failing" >&2; [ "$1" = oracle ]
