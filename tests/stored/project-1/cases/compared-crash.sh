[ "$1" = oracle ] || { echo "at 0x7f0012345678, tid=7" >&2; kill -ABRT $$; }
