[ "$1" ] || echo "audit: 1 object leaked" >&2
