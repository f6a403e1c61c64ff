#build echo "error E1: first" >&2; echo "internal compiler error: bad node" >&2; exit 4
