#build echo "ld: /tmp/fixed.o: undefined symbol" >&2; exit 1
