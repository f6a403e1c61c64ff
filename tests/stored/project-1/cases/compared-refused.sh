#build echo "a.sh:1: error E1: first" >&2; echo "a.sh:2: error E2: second" >&2; exit 1
