#build echo "a.sh:1:1: error E1: no threads" >&2; exit 1
